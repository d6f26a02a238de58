apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  nginx.conf: |
    error_log stderr notice;
    events {}
    http {
      access_log off;
      server {
        listen 8080;
        location = / { return 200 "{{ .Values.greeting }}\n"; }
        location = /server { return 200 "nginx/$nginx_version\n"; }
      }
    }
