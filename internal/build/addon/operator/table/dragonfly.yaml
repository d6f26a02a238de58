name: the Dragonfly operator
source:
  repository: github.com/dragonflydb/dragonfly-operator
  version: v1.6.1
  files: [internal/resources/resources.go, internal/resources/version.go, cmd/main.go]
operator: ["{operator.repository} ~ dragonflydb[/-]operator$"]
rules:
  - kinds: [dragonflydb.io/Dragonfly]
    image: ["{spec.image}", "{flag.dragonfly-image}", "docker.dragonflydb.io/dragonflydb/dragonfly:{default.dragonfly}"]
    pullPolicy: ["{spec.imagePullPolicy}", Always]
    field: spec.image
defaults:
  dragonfly:
    v1.32.0: [1.2.0]
    v1.33.1: [1.2.1]
    v1.34.1: [1.3.0]
    v1.35.0: [1.3.1]
    v1.36.0: [1.4.0]
    v1.37.0: [1.5.0]
    v1.39.0: [1.6.0, 1.6.1]
