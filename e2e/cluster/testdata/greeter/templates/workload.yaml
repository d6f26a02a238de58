apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec:
      containers:
        - name: main
          image: {{ .Values.image }}
          command: [/bin/busybox, sh, -c, 'echo "$TEXT $PASSWORD" > /www/index.html && exec /bin/busybox httpd -f -p 8080 -h /www']
          env:
            - {name: TEXT, value: "{{ .Chart.Version }} {{ .Values.edition }} {{ .Values.greeting }}"}
            - {name: PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {app: {{ .Release.Name }}}
  ports: [{port: 80, targetPort: 8080}]
