{{- range $name := ternary (list .Release.Name (print .Release.Name "-worker")) (list .Release.Name) .Values.worker }}
apiVersion: apps/v1
kind: {{ $.Values.kind }}
metadata: {name: {{ $name }}}
spec:
  replicas: {{ $.Values.replicas }}
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata: {labels: {app: {{ $name }}}}
    spec:
      {{- with $.Values.node }}
      nodeSelector: {kubernetes.io/hostname: {{ . }}}
      {{- end }}
      containers:
        - name: main
          image: {{ $.Values.image }}
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}
          {{- if $.Values.crash }}
          command: [/bin/busybox, "false"]
          {{- end }}
          {{- if $.Values.privileged }}
          securityContext: {privileged: true}
          {{- end }}
          {{- with $.Values.env }}
          env: [{{ range $key, $value := . }}{name: {{ $key }}, value: {{ $value | quote }}}, {{ end }}]
          {{- end }}
---
{{- end }}
apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {app: {{ .Release.Name }}}
  ports: [{port: 80, targetPort: 8080}]
{{- with .Values.host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: {{ $.Release.Name }}}
spec: {rules: [{host: {{ . }}}]}
{{- end }}
{{- if .Values.checked }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}, labels: {checked: "yes"}}
{{- end }}
