name: Percona's XtraDB operator
source:
  repository: github.com/percona/percona-xtradb-cluster-operator
  version: v1.19.0
  files: [pkg/apis/pxc/v1/pxc_types.go, pkg/k8s/utils.go]
operator: ["{operator.repository} ~ percona-xtradb-cluster-operator$"]
rules:
  - kinds: [pxc.percona.com/PerconaXtraDBCluster]
    for:
      - {part: pxc, if: ""}
      - {part: backup, if: ""}
      - {part: haproxy, if: "{spec.haproxy.enabled} == true"}
      - {part: proxysql, if: "{spec.proxysql.enabled} == true"}
      - {part: logcollector, if: "{spec.logcollector.enabled} == true"}
      - {part: pmm, if: "{spec.pmm.enabled} == true"}
    when: <if>
    image: ["{spec.<part>.image}"]
    pullPolicy: ["{spec.<part>.imagePullPolicy}", Always]
    field: spec.<part>.image
  # Pods start from the operator's image, in the release that spec.crVersion names.
  - kinds: [pxc.percona.com/PerconaXtraDBCluster]
    image: ["{spec.initContainer.image}", "{spec.initImage}", "{operator.image~^([^:@]*):[0-9.]+$}:{spec.crVersion}"]
    remedy: set spec.initContainer.image
