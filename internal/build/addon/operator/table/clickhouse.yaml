name: the ClickHouse operator
source:
  repository: github.com/Altinity/clickhouse-operator
  version: release-0.25.6
  files: [pkg/model/chi/config/const.go, pkg/model/chk/config/const.go, pkg/model/chi/creator/container.go]
operator: ["{operator.repository} ~ clickhouse-operator$"]
rules:
  - kinds: [<kind>]
    for:
      - {kind: clickhouse.altinity.com/ClickHouseInstallation, name: clickhouse-server}
      - {kind: clickhouse-keeper.altinity.com/ClickHouseKeeperInstallation, name: clickhouse-keeper}
    when: "!{spec.useTemplates} && !{spec.templates.podTemplates}"
    image: ["clickhouse/<name>:latest"]
    field: spec.templates.podTemplates
