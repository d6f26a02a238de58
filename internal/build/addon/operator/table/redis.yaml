name: Spotahome's Redis operator
source:
  repository: github.com/spotahome/redis-operator
  version: v1.2.4
  files: [api/redisfailover/v1/defaults.go, operator/redisfailover/service/generator.go]
operator: ["{operator.repository} ~ spotahome[/-]redis-operator$"]
rules:
  - kinds: [databases.spotahome.com/RedisFailover]
    for: [{at: spec.redis}, {at: spec.sentinel}]
    image: ["{<at>.image}", "redis:{default.redis}"]
    pullPolicy: ["{<at>.imagePullPolicy}", Always]
    field: <at>.image
  - kinds: [databases.spotahome.com/RedisFailover]
    for: [{at: spec.redis.exporter}, {at: spec.sentinel.exporter}]
    when: "{<at>.enabled} == true"
    image: ["{<at>.image}", "quay.io/oliver006/redis_exporter:{default.exporter}"]
    pullPolicy: ["{<at>.imagePullPolicy}", Always]
    field: <at>.image
defaults:
  redis:
    6.2.6-alpine: [1.2.4]
  exporter:
    v1.43.0: [1.2.4]
