name: the Grafana operator
source:
  repository: github.com/grafana/grafana-operator
  version: v5.24.0
  files:
    - controllers/grafana_controller.go
    - controllers/reconcilers/grafana/deployment_reconciler.go
    - controllers/config/operator_constants.go
operator: ["{operator.repository} ~ grafana-operator$"]
rules:
  - kinds: [grafana.integreatly.org/Grafana]
    when: "!{spec.external}"
    image:
      - "{spec.deployment.spec.template.spec.containers[name=grafana].image}"
      - "{spec.version} ~ [:/@] => {spec.version}"
      - "docker.io/grafana/grafana:{spec.version}"
      - "{env.RELATED_IMAGE_GRAFANA} ~ @sha256: => {env.RELATED_IMAGE_GRAFANA}"
      - "docker.io/grafana/grafana:{default.grafana}"
    pullPolicy: ["{spec.deployment.spec.template.spec.containers[name=grafana].imagePullPolicy}"]
    field: spec.version
defaults:
  grafana:
    11.3.0: [5.16.0, 5.17.0, 5.17.1, 5.18.0]
    12.1.0: [5.19.0, 5.19.1, 5.19.2, 5.19.3, 5.19.4, 5.20.0]
    12.3.0: [5.21.0, 5.21.1, 5.21.2, 5.21.3, 5.21.4]
    12.3.3: [5.22.0]
    12.4.1: [5.22.1, 5.22.2]
    13.0.1: [5.23.0, 5.24.0]
