apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
      annotations: {config: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum | quote }}}
    spec:
      {{- with .Values.node }}
      nodeSelector: {kubernetes.io/hostname: {{ . }}}
      {{- end }}
      containers:
        - name: nginx
          image: {{ .Values.image }}
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 2}
          volumeMounts: [{name: config, mountPath: /etc/nginx}]
      volumes: [{name: config, configMap: {name: {{ .Release.Name }}}}]
---
apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {app: {{ .Release.Name }}}
  ports: [{port: 80, targetPort: 8080}]
