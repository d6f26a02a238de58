{{- if .Values.installHook }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}-installed, annotations: {helm.sh/hook: post-install}}
---
{{- end }}
{{- if .Values.endlessHook }}
apiVersion: v1
kind: Pod
metadata: {name: {{ .Release.Name }}-endless, annotations: {helm.sh/hook: post-upgrade}}
spec: {schedulerName: none, containers: [{name: main, image: {{ .Values.image | quote }}}]}
---
{{- end }}
{{- with .Values.deleteHookImage }}
apiVersion: batch/v1
kind: Job
metadata: {name: {{ $.Release.Name }}-farewell, annotations: {helm.sh/hook: pre-delete}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: {{ . | quote }}, command: [/bin/busybox, "true"]}]}}}
{{- end }}
