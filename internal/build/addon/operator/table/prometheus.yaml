name: the Prometheus operator
source:
  repository: github.com/prometheus-operator/prometheus-operator
  version: v0.93.0
  files:
    - pkg/operator/image.go
    - pkg/operator/defaults.go
    - pkg/prometheus/server/statefulset.go
    - pkg/alertmanager/statefulset.go
    - pkg/thanos/statefulset.go
operator:
  - "{operator.repository} ~ prometheus-operator$"
  - "{flag.prometheus-config-reloader}"
let:
  program: [<program>]
  base:
    - "{<at>.baseImage}"
    - "{flag.<program>-default-base-image}"
    - "{program} == thanos => quay.io/thanos/thanos"
    - quay.io/prometheus/<program>
  # From 0.78 on, the operator writes Prometheus's version in full, as in v3.5.0 for "3.5".
  version:
    - "{program} == prometheus && !{operator.version} is <0.78 => v{spec.version|semver}"
    - "{<at>.version}"
    - "{default.<program>}"
  image:
    - "{spec.containers[name=<container>].image}"
    - "{<at>.image}"
    - "{base} ~ (@|:[^/]*$) => {base}"
    - "{base}@sha256:{<at>.sha}"
    - "{base}:{<at>.tag}"
    - "{base}:{version}"
  policy: ["{spec.containers[name=<container>].imagePullPolicy}", "{spec.imagePullPolicy}"]
rules:
  - kinds: [monitoring.coreos.com/<kind>]
    for:
      - {kind: Prometheus, at: spec, program: prometheus, container: prometheus}
      - {kind: PrometheusAgent, at: spec, program: prometheus, container: prometheus}
      - {kind: Alertmanager, at: spec, program: alertmanager, container: alertmanager}
      - {kind: ThanosRuler, at: spec, program: thanos, container: thanos-ruler}
    image: ["{image}"]
    pullPolicy: ["{policy}"]
    field: spec.image
    ignores: [spec.baseImage]
    remedy: set spec.version or spec.image
  - kinds: [monitoring.coreos.com/Prometheus]
    for: [{at: spec.thanos, program: thanos, container: thanos-sidecar}]
    when: "{spec.thanos}"
    image: ["{image}"]
    pullPolicy: ["{policy}"]
    field: spec.thanos.image
    ignores: [spec.thanos.baseImage]
    remedy: set spec.thanos.version or spec.thanos.image
  - kinds:
      - monitoring.coreos.com/Prometheus
      - monitoring.coreos.com/PrometheusAgent
      - monitoring.coreos.com/Alertmanager
    for: [{container: config-reloader}]
    when: "{operator.image}"
    image:
      - "{flag.prometheus-config-reloader}"
      - "quay.io/prometheus-operator/prometheus-config-reloader:v{operator.version}"
      - "quay.io/prometheus-operator/prometheus-config-reloader:*"
    pullPolicy: ["{policy}"]
    remedy: give the operator --prometheus-config-reloader
defaults:
  prometheus:
    v2.48.0: [0.70.0]
    v2.48.1: [0.71.0, 0.71.1, 0.71.2]
    v2.50.0: [0.72.0]
    v2.51.1: [0.73.0, 0.73.1, 0.73.2]
    v2.52.0: [0.74.0]
    v2.53.0: [0.75.0, 0.75.1, 0.75.2]
    v2.54.0: [0.76.0, 0.76.1, 0.76.2]
    v2.54.1: [0.77.0, 0.77.1, 0.77.2]
    v2.55.0: [0.78.0, 0.78.1, 0.78.2]
    v3.0.1: [0.79.0, 0.79.1, 0.79.2]
    v3.1.0: [0.80.0, 0.80.1]
    v3.2.1: [0.81.0, 0.82.0, 0.82.1, 0.82.2]
    v3.4.0: [0.83.0]
    v3.4.2: [0.84.0, 0.84.1]
    v3.5.0: [0.85.0]
    v3.6.0: [0.86.0, 0.86.1, 0.86.2]
    v3.7.3: [0.87.0, 0.87.1]
    v3.9.1: [0.88.0, 0.88.1, 0.89.0]
    v3.10.0: [0.90.0, 0.90.1]
    v3.11.3: [0.91.0]
    v3.12.0: [0.92.0, 0.92.1]
    v3.13.1: [0.93.0]
  alertmanager:
    v0.26.0: [0.70.0, 0.71.0, 0.71.1, 0.71.2, 0.72.0]
    v0.27.0: [0.73.0, 0.73.1, 0.73.2, 0.74.0, 0.75.0, 0.75.1, 0.75.2, 0.76.0, 0.76.1, 0.76.2, 0.77.0, 0.77.1, 0.77.2,
      0.78.0, 0.78.1, 0.78.2, 0.79.0, 0.79.1, 0.79.2]
    v0.28.0: [0.80.0, 0.80.1, 0.81.0]
    v0.28.1: [0.82.0, 0.82.1, 0.82.2, 0.83.0, 0.84.0, 0.84.1, 0.85.0, 0.86.0, 0.86.1, 0.86.2]
    v0.29.0: [0.87.0, 0.87.1]
    v0.30.0: [0.88.0, 0.88.1]
    v0.31.0: [0.89.0]
    v0.31.1: [0.90.0, 0.90.1]
    v0.32.1: [0.91.0]
    v0.33.0: [0.92.0, 0.92.1]
    v0.33.1: [0.93.0]
  thanos:
    v0.32.4: [0.70.0]
    v0.33.0: [0.71.0, 0.71.1, 0.71.2]
    v0.34.1: [0.72.0, 0.73.0, 0.73.1, 0.73.2]
    v0.35.0: [0.74.0]
    v0.35.1: [0.75.0, 0.75.1, 0.75.2]
    v0.36.0: [0.76.0, 0.76.1, 0.76.2]
    v0.36.1: [0.77.0, 0.77.1, 0.77.2, 0.78.0, 0.78.1, 0.78.2]
    v0.37.2: [0.79.0, 0.79.1, 0.79.2, 0.80.0, 0.80.1, 0.81.0]
    v0.38.0: [0.82.0, 0.82.1, 0.82.2, 0.83.0]
    v0.39.1: [0.84.0, 0.84.1]
    v0.39.2: [0.85.0, 0.86.0, 0.86.1, 0.86.2, 0.87.0, 0.87.1]
    v0.40.1: [0.88.0, 0.88.1, 0.89.0]
    v0.41.0: [0.90.0, 0.90.1, 0.91.0, 0.92.0, 0.92.1]
    v0.42.2: [0.93.0]
