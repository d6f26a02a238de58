name: the MongoDB community operator
source:
  repository: github.com/mongodb/mongodb-kubernetes-operator
  version: v0.13.0
  files: [controllers/replica_set_controller.go, controllers/construct/mongodbstatefulset.go]
operator: ["{env.MONGODB_REPO_URL} && {env.VERSION_UPGRADE_HOOK_IMAGE}"]
let:
  directory: ["{env.MONGODB_REPO_URL|noSlash}"]
  system: ["{env.MDB_IMAGE_TYPE}", ubi8]
rules:
  - kinds: [mongodbcommunity.mongodb.com/MongoDBCommunity]
    image:
      - "{spec.statefulSet.spec.template.spec.containers[name=mongod].image}"
      - '{directory} ~ ^(docker|quay)\.io/mongodb$ => {directory}/{env.MONGODB_IMAGE}:{spec.version}-{system}'
      - "{directory}/{env.MONGODB_IMAGE}:{spec.version}"
      - "*mongo*:{spec.version}*"
    because: is a setting of the operator, which is in no add-on or is of a kind that bundler does not know
    remedy: give spec.statefulSet a container named mongod with an image
  - kinds: [mongodbcommunity.mongodb.com/MongoDBCommunity]
    for:
      - {list: containers, name: mongodb-agent, variable: AGENT_IMAGE}
      - {list: initContainers, name: mongod-posthook, variable: VERSION_UPGRADE_HOOK_IMAGE}
      - {list: initContainers, name: mongodb-agent-readinessprobe, variable: READINESS_PROBE_IMAGE}
    image: ["{spec.statefulSet.spec.template.spec.<list>[name=<name>].image}", "{env.<variable>}"]
    pullPolicy: ["{spec.statefulSet.spec.template.spec.<list>[name=<name>].imagePullPolicy}", Always]
    field: spec.statefulSet.spec.template.spec.<list>[name=<name>].image
