{{- $host := printf "%s.%s.svc" .Release.Name .Release.Namespace }}
{{- $pair := genSelfSignedCert $host nil (list $host) 30 }}
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
stringData:
  tls.crt: {{ quote $pair.Cert }}
  tls.key: {{ quote $pair.Key }}
  # The answer must repeat the request's uid. nginx reads a body only to pass it on, hence the second server.
  nginx.conf: |
    error_log stderr;
    events {}
    http {
      access_log off;
      map $request_body $uid { '~"uid":"([^"]+)"' $1; }
      server {
        listen 8443 ssl;
        ssl_certificate tls.crt;
        ssl_certificate_key tls.key;
        client_body_buffer_size 1m;
        location / { proxy_set_header Uid $uid; proxy_pass http://127.0.0.1:8080; }
      }
      server {
        listen 127.0.0.1:8080;
        default_type application/json;
        return 200 '{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
          "response": {"uid": "$http_uid", "allowed": true, "warnings": ["the webhook has seen this"]}}';
      }
    }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
      annotations: {certificate: {{ sha256sum $pair.Cert | quote }}}
    spec:
      {{- with .Values.node }}
      nodeSelector: {kubernetes.io/hostname: {{ . }}}
      {{- end }}
      containers:
        - name: nginx
          image: {{ .Values.image }}
          readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 2}
          volumeMounts: [{name: config, mountPath: /etc/nginx}]
      volumes: [{name: config, secret: {secretName: {{ .Release.Name }}}}]
---
apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {app: {{ .Release.Name }}}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: {{ .Release.Name }}}
webhooks:
  - name: checked.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 3
    objectSelector: {matchExpressions: [{key: checked, operator: Exists}]}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}]
    clientConfig:
      caBundle: {{ b64enc $pair.Cert }}
      service: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}
