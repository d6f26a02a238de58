name: the MinIO operator
source:
  repository: github.com/minio/operator
  version: v7.1.1
  files:
    - pkg/apis/minio.min.io/v2/constants.go
    - pkg/apis/minio.min.io/v2/helper.go
    - pkg/resources/statefulsets/minio-sidecar.go
operator: ["{operator.repository} ~ minio[/-]operator$"]
rules:
  - kinds: [minio.min.io/Tenant]
    image: ["{spec.image}", "{env.TENANT_MINIO_IMAGE}", "minio/minio:{default.minio}"]
    pullPolicy: ["{spec.imagePullPolicy}", IfNotPresent]
    field: spec.image
  - kinds: [minio.min.io/Tenant]
    when: "{spec.kes}"
    image: ["{spec.kes.image}", "{env.TENANT_KES_IMAGE}", "minio/kes:{default.kes}"]
    pullPolicy: ["{spec.kes.imagePullPolicy}", IfNotPresent]
    field: spec.kes.image
  - kinds: [minio.min.io/Tenant]
    when: "{operator.image} && !{operator.version} is <6"
    image: ["{env.OPERATOR_SIDECAR_IMAGE}", "quay.io/minio/operator-sidecar:{default.sidecar}"]
    remedy: set OPERATOR_SIDECAR_IMAGE in the operator
defaults:
  minio:
    RELEASE.2024-07-13T01-46-15Z: [6.0.0]
    RELEASE.2024-07-16T23-46-41Z: [6.0.1]
    RELEASE.2024-08-03T04-33-23Z: [6.0.2]
    RELEASE.2024-08-17T01-24-54Z: [6.0.3]
    RELEASE.2024-10-02T17-50-41Z: [6.0.4]
    RELEASE.2024-11-07T00-52-20Z: [7.0.0]
    RELEASE.2025-03-12T18-04-18Z: [7.0.1]
    RELEASE.2025-04-08T15-41-24Z: [7.1.0, 7.1.1]
  kes:
    2024-06-17T15-47-05Z: [6.0.0, 6.0.1, 6.0.2]
    2024-08-16T14-39-28Z: [6.0.3]
    2024-09-11T07-22-50Z: [6.0.4]
    2024-11-25T13-44-31Z: [7.0.0]
    2025-03-12T09-35-18Z: [7.0.1, 7.1.0, 7.1.1]
  sidecar:
    v6.0.0: [6.0.0, 6.0.1, 6.0.2]
    v6.0.2: [6.0.3, 6.0.4]
    v7.0.0: [7.0.0]
    v7.0.1: [7.0.1, 7.1.0, 7.1.1]
