name: the OpenTelemetry operator
source:
  repository: github.com/open-telemetry/opentelemetry-operator
  version: v0.158.0
  files: [internal/config/config.go, internal/config/cli.go, internal/config/env.go, versions.txt]
operator: ["{operator.repository} ~ opentelemetry-operator$"]
rules:
  - kinds: [opentelemetry.io/OpenTelemetryCollector]
    image:
      - "{spec.image}"
      - "{flag.collector-image}"
      - "{env.RELATED_IMAGE_COLLECTOR}"
      - "ghcr.io/open-telemetry/opentelemetry-collector-releases/opentelemetry-collector:{default.collector}"
    pullPolicy: ["{spec.imagePullPolicy}"]
    field: spec.image
  - kinds: [opentelemetry.io/<kind>]
    for:
      - {kind: OpenTelemetryCollector, at: spec.targetAllocator, if: "{spec.targetAllocator.enabled} == true"}
      - {kind: TargetAllocator, at: spec, if: ""}
    when: <if>
    image:
      - "{<at>.image}"
      - "{flag.target-allocator-image}"
      - "{env.RELATED_IMAGE_TARGET_ALLOCATOR}"
      - "ghcr.io/open-telemetry/opentelemetry-operator/target-allocator:{default.allocator}"
    field: <at>.image
  # Which language a pod asks for is in its own annotations, so one that the object does not mention is optional.
  - kinds: [opentelemetry.io/Instrumentation]
    for: [{language: java}, {language: nodejs}, {language: python}, {language: dotnet}]
    image:
      - "{spec.<language>.image}"
      - "{flag.auto-instrumentation-<language>-image}"
      - "ghcr.io/open-telemetry/opentelemetry-operator/autoinstrumentation-<language>:{default.<language>}"
    optional: "!{spec.<language>}"
    field: spec.<language>.image
defaults:
  collector:
    0.131.1: [0.131.0]
    0.132.0: [0.132.0]
    0.134.1: [0.134.0]
    0.135.0: [0.135.0]
    0.136.0: [0.136.0]
    0.137.0: [0.137.0]
    0.138.0: [0.138.0]
    0.139.0: [0.139.0]
    0.140.0: [0.140.0]
    0.141.0: [0.141.0]
    0.142.0: [0.142.0]
    0.143.0: [0.143.0]
    0.144.0: [0.144.0]
    0.145.0: [0.145.0]
    0.146.0: [0.146.0]
    0.147.0: [0.147.0]
    0.148.0: [0.148.0]
    0.149.0: [0.149.0]
    0.150.1: [0.150.0]
    0.151.0: [0.151.0]
    0.152.1: [0.152.0]
    0.153.0: [0.153.0]
    0.154.0: [0.154.0]
    0.155.0: [0.155.0]
    0.156.0: [0.156.0]
    0.157.0: [0.157.0]
    0.158.0: [0.158.0]
  allocator:
    0.131.0: [0.131.0]
    0.132.0: [0.132.0]
    0.134.0: [0.134.0]
    0.135.0: [0.135.0]
    0.136.0: [0.136.0]
    0.137.0: [0.137.0]
    0.138.0: [0.138.0]
    0.139.0: [0.139.0]
    0.140.0: [0.140.0]
    0.141.0: [0.141.0]
    0.142.0: [0.142.0]
    0.143.0: [0.143.0]
    0.144.0: [0.144.0]
    0.145.0: [0.145.0]
    0.146.0: [0.146.0]
    0.147.0: [0.147.0]
    0.148.0: [0.148.0]
    0.149.0: [0.149.0]
    0.150.0: [0.150.0]
    0.151.0: [0.151.0]
    0.152.0: [0.152.0]
    0.153.0: [0.153.0]
    0.154.0: [0.154.0]
    0.155.0: [0.155.0]
    0.156.0: [0.156.0]
    0.157.0: [0.157.0]
    0.158.0: [0.158.0]
  java:
    1.33.6: [0.131.0, 0.132.0, 0.134.0, 0.135.0, 0.136.0, 0.137.0, 0.138.0, 0.139.0, 0.140.0, 0.141.0, 0.142.0,
      0.143.0, 0.144.0, 0.145.0, 0.146.0, 0.147.0, 0.148.0, 0.149.0, 0.150.0]
    2.27.0: [0.151.0]
    2.28.1: [0.152.0, 0.153.0, 0.154.0]
    2.29.0: [0.155.0, 0.156.0]
    2.30.0: [0.157.0, 0.158.0]
  nodejs:
    0.62.0: [0.131.0]
    0.62.2: [0.132.0]
    0.63.0: [0.134.0, 0.135.0]
    0.64.1: [0.136.0, 0.137.0, 0.138.0]
    0.66.0: [0.139.0, 0.140.0]
    0.67.2: [0.141.0]
    0.67.3: [0.142.0, 0.143.0]
    0.69.0: [0.144.0]
    0.70.0: [0.145.0]
    0.71.0: [0.146.0, 0.147.0, 0.148.0]
    0.73.0: [0.149.0, 0.150.0]
    0.75.0: [0.151.0]
    0.76.0: [0.152.0, 0.153.0]
    0.77.0: [0.154.0]
    0.78.0: [0.155.0, 0.156.0, 0.157.0, 0.158.0]
  python:
    0.57b0: [0.131.0, 0.132.0]
    0.58b0: [0.134.0, 0.135.0, 0.136.0]
    0.59b0: [0.137.0, 0.138.0, 0.139.0, 0.140.0]
    0.60b0: [0.141.0]
    0.60b1: [0.142.0, 0.143.0, 0.144.0, 0.145.0, 0.146.0, 0.147.0, 0.148.0]
    0.61b0: [0.149.0, 0.150.0]
    0.62b1: [0.151.0]
    0.63b1: [0.152.0, 0.153.0]
    0.64b0: [0.154.0, 0.155.0, 0.156.0, 0.157.0, 0.158.0]
  dotnet:
    1.2.0: [0.131.0, 0.132.0, 0.134.0, 0.135.0, 0.136.0, 0.137.0, 0.138.0, 0.139.0, 0.140.0, 0.141.0, 0.142.0,
      0.143.0, 0.144.0, 0.145.0, 0.146.0, 0.147.0, 0.148.0, 0.149.0]
    1.15.0: [0.150.0, 0.151.0, 0.152.0, 0.153.0, 0.154.0]
    1.16.0: [0.155.0, 0.156.0, 0.157.0, 0.158.0]
