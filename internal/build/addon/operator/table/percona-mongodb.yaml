name: Percona's MongoDB operator
source:
  repository: github.com/percona/percona-server-mongodb-operator
  version: v1.22.0
  files: [pkg/apis/psmdb/v1/psmdb_defaults.go, pkg/psmdb/init.go]
operator: ["{operator.repository} ~ percona-server-mongodb-operator$"]
rules:
  - kinds: [psmdb.percona.com/PerconaServerMongoDB]
    image: ["{spec.image}"]
    pullPolicy: ["{spec.imagePullPolicy}", Always]
    field: spec.image
  # Pods start from the operator's image, in the release that spec.crVersion names.
  - kinds: [psmdb.percona.com/PerconaServerMongoDB]
    image: ["{spec.initImage}", "{operator.image~^([^:@]*):[0-9.]+$}:{spec.crVersion}"]
    pullPolicy: ["{spec.imagePullPolicy}", Always]
    field: spec.initImage
