{{- range .Values.components }}
{{- $scope := dict "root" $ "component" . }}
---
apiVersion: v1
kind: ConfigMap
{{ include "app.metadata" $scope }}
data:
  settings.yaml: {{ toYaml $.Values.settings | quote }}
---
apiVersion: v1
kind: Service
{{ include "app.metadata" $scope }}
spec:
  selector: {{- include "app.selector" $scope | nindent 4 }}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
{{ include "app.metadata" $scope }}
spec:
  replicas: {{ $.Values.replicas }}
  selector:
    matchLabels: {{- include "app.selector" $scope | nindent 6 }}
  template:
    metadata:
      labels: {{- include "app.selector" $scope | nindent 8 }}
      annotations: {checksum/settings: {{ toYaml $.Values.settings | sha256sum | quote }}}
    spec:
      serviceAccountName: {{ include "app.name" $scope }}
      tolerations: {{- toYaml $.Values.tolerations | nindent 8 }}
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: {{ . }}
          image: {{ $.Values.image }}
          args: [--component={{ . }}, --address={{ $.Values.address }}]
          ports: [{name: http, containerPort: 8080}]
          readinessProbe: {httpGet: {path: /ready, port: http}}
          resources: {{- toYaml $.Values.resources | nindent 12 }}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
{{- if $.Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "app.metadata" $scope }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "app.selector" $scope | nindent 6 }}
{{- end }}
{{- end }}
