name: CloudNativePG
source:
  repository: github.com/cloudnative-pg/cloudnative-pg
  version: v1.30.0
  files:
    - api/v1/cluster_defaults.go
    - internal/configuration/configuration.go
    - internal/controller/cluster_image.go
    - internal/controller/pooler_image.go
    - pkg/versions/versions.go
operator:
  - "{operator.repository} ~ cloudnative-pg$"
  - "{flag.config-map-name} == cnpg-controller-manager-config"
  - "{env.POSTGRES_IMAGE_NAME}"
settings:
  - {kind: [Secret], namespace: ["{operator.namespace}"], name: ["{flag.secret-name}"]}
  - {kind: [ConfigMap], namespace: ["{operator.namespace}"], name: ["{flag.config-map-name}"]}
lookup:
  catalog:
    kind: ["postgresql.cnpg.io/{<at>.imageCatalogRef.kind}"]
    namespace: ["{<at>.imageCatalogRef.kind} == ImageCatalog => {namespace}"]
    name: ["{<at>.imageCatalogRef.name}"]
let:
  major: ["{spec.imageCatalogRef.major}"]
  key: ["{spec.pgbouncer.imageCatalogRef.key}"]
  pooler: ["{spec.template.spec.containers[name=pgbouncer].image}", "{spec.pgbouncer.image}"]
  # Older releases ignore this setting.
  poolerDefault:
    - "{operator.version} is <1.26.3 || 1.27.0 - 1.27.1 =>"
    - "{setting.PGBOUNCER_IMAGE_NAME}"
    - "{env.PGBOUNCER_IMAGE_NAME}"
  self: ["{setting.OPERATOR_IMAGE_NAME}", "{env.OPERATOR_IMAGE_NAME}"]
rules:
  - kinds: [postgresql.cnpg.io/Cluster]
    when: "!{spec.imageCatalogRef}"
    image:
      - "{spec.imageName}"
      - "{setting.POSTGRES_IMAGE_NAME}"
      - "{env.POSTGRES_IMAGE_NAME}"
      - "ghcr.io/cloudnative-pg/postgresql:{default.postgresql}"
    pullPolicy: ["{spec.imagePullPolicy}"]
    field: spec.imageName
  - kinds: [postgresql.cnpg.io/Cluster]
    for: [{at: spec}]
    when: "{spec.imageCatalogRef}"
    image: ["{catalog.spec.images[major=$major].image}", "*"]
    pullPolicy: ["{spec.imagePullPolicy}"]
    because: is an entry of a catalog that no add-on has
    remedy: add the catalog of spec.imageCatalogRef with that major version, or use spec.imageName instead
  - kinds: [postgresql.cnpg.io/Pooler]
    when: "!{spec.pgbouncer.imageCatalogRef}"
    image: ["{pooler}", "{poolerDefault}", "ghcr.io/cloudnative-pg/pgbouncer:{default.pgbouncer}"]
    pullPolicy: ["{spec.template.spec.containers[name=pgbouncer].imagePullPolicy}"]
    remedy: give spec.template a container named pgbouncer with an image
  - kinds: [postgresql.cnpg.io/Pooler]
    for: [{at: spec.pgbouncer}]
    when: "{spec.pgbouncer.imageCatalogRef}"
    image: ["{pooler}", "{catalog.spec.componentImages[key=$key].image}", "*"]
    pullPolicy: ["{spec.template.spec.containers[name=pgbouncer].imagePullPolicy}"]
    because: is an entry of a catalog that no add-on has
    remedy: add the catalog of spec.pgbouncer.imageCatalogRef with that key, or use spec.pgbouncer.image instead
  # Every pod starts by copying a program out of the operator's image, which the operator knows only from this setting.
  - kinds: [postgresql.cnpg.io/Cluster, postgresql.cnpg.io/Pooler]
    image: ["{self}", "ghcr.io/cloudnative-pg/cloudnative-pg:{operator.version}"]
    pullPolicy: ["{spec.imagePullPolicy}"]
    remedy: set OPERATOR_IMAGE_NAME in the operator
defaults:
  postgresql:
    "16.1": [1.22.0, 1.22.1]
    "16.2": [1.22.2, 1.22.3, 1.23.0, 1.23.1]
    "16.3": [1.22.4, 1.22.5, 1.23.2, 1.23.3]
    "16.4": [1.23.4, 1.24.0]
    "17.0": [1.23.5, 1.24.1]
    "17.2": [1.23.6, 1.24.2, 1.25.0]
    "17.4": [1.24.3, 1.25.1]
    "17.5": [1.24.4, 1.25.2, 1.25.3, 1.26.0, 1.26.1, 1.27.0]
    18.0-system-trixie: [1.25.4, 1.26.2, 1.27.1]
    18.1-system-trixie: [1.26.3, 1.27.2, 1.27.3, 1.28.0, 1.28.1]
    18.3-system-trixie: [1.27.4, 1.28.2, 1.28.3, 1.29.0, 1.29.1]
    18.4-system-trixie: [1.28.4, 1.29.2, 1.30.0]
  pgbouncer:
    1.21.0: [1.22.0, 1.22.1]
    1.22.1: [1.22.2, 1.22.3, 1.22.4, 1.23.0, 1.23.1, 1.23.2]
    1.23.0: [1.22.5, 1.23.3, 1.23.4, 1.23.5, 1.23.6, 1.24.0, 1.24.1, 1.24.2, 1.25.0]
    1.24.0: [1.24.3, 1.25.1]
    1.24.1: [1.24.4, 1.25.2, 1.25.3, 1.25.4, 1.26.0, 1.26.1, 1.26.2, 1.27.0, 1.27.1]
    1.25.1: [1.26.3, 1.27.2, 1.27.3, 1.27.4, 1.28.0, 1.28.1, 1.28.2, 1.28.3, 1.28.4, 1.29.0, 1.29.1, 1.29.2, 1.30.0]
