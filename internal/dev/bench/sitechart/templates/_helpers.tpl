{{- define "app.name" }}{{ printf "%s-%s" .root.Release.Name .component | trunc 63 }}{{ end }}

{{- define "app.selector" -}}
app.kubernetes.io/instance: {{ .root.Release.Name }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "app.metadata" -}}
metadata:
  name: {{ include "app.name" . }}
  labels:
    helm.sh/chart: {{ .root.Chart.Name }}-{{ .root.Chart.Version }}
    {{- include "app.selector" . | nindent 4 }}
{{- end }}
