{{- range .Values.components }}
{{- $scope := dict "root" $ "component" . }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "app.metadata" $scope }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "app.metadata" $scope }}
rules:
  {{- range list "pods" "services" "configmaps" "endpoints" "events" "nodes" }}
  - {apiGroups: [""], resources: [{{ . }}], verbs: [get, list, watch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "app.metadata" $scope }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "app.name" $scope }}}
subjects: [{kind: ServiceAccount, name: {{ include "app.name" $scope }}, namespace: {{ $.Release.Namespace }}}]
{{- end }}
