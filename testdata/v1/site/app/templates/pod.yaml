{{- with .Values.image }}
{apiVersion: v1, kind: Pod, metadata: {name: app}, spec: {containers: [{name: app, image: {{ quote . }}}]}}
{{- end }}
