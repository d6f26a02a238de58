name: the OpenSearch operator
source:
  repository: github.com/opensearch-project/opensearch-k8s-operator
  version: v2.8.0
  files: [opensearch-operator/pkg/helpers/reconcile-helpers.go, opensearch-operator/pkg/builders/cluster.go]
operator: ["{operator.repository} ~ opensearch-operator$"]
let:
  directory: ["{spec.general.defaultRepo|noSlash}", <directory>]
  helps:
    - "!{env.SKIP_INIT_CONTAINER} == true => yes"
    - "{spec.general.setVMMaxMapCount} == true => yes"
    - "{spec.initHelper.image}"
rules:
  - kinds: &kinds [opensearch.opster.io/OpenSearchCluster, opensearch.org/OpenSearchCluster]
    for:
      - {at: spec.general, directory: docker.io/opensearchproject, name: opensearch, if: ""}
      - at: spec.dashboards
        directory: docker.io/opensearchproject
        name: opensearch-dashboards
        if: "{spec.dashboards.enable} == true"
    when: <if>
    image: ["{<at>.image}", "{directory}/<name>:{<at>.version}"]
    pullPolicy: ["{<at>.imagePullPolicy}"]
    field: <at>.image
  - kinds: *kinds
    for: [{directory: docker.io}]
    image: ["{spec.initHelper.image}", "{directory}/busybox:{spec.initHelper.version}", "{directory}/busybox:latest"]
    when: "{helps}"
    pullPolicy: ["{spec.initHelper.imagePullPolicy}"]
    field: spec.initHelper.image
