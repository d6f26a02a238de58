name: the RabbitMQ operator
source:
  repository: github.com/rabbitmq/cluster-operator
  version: v2.22.3
  files: [cmd/main.go, internal/controller/reconcile_operator_defaults.go]
operator: ["{operator.repository} ~ rabbitmq(operator)?[/-]cluster-operator$", "{env.DEFAULT_RABBITMQ_IMAGE}"]
let:
  controlled: ["{env.CONTROL_RABBITMQ_IMAGE} ~ ^(?i:1|t|true)$ => yes"]
rules:
  - kinds: [rabbitmq.com/RabbitmqCluster]
    image:
      - "!{controlled} => {spec.image}"
      - "{env.DEFAULT_RABBITMQ_IMAGE}"
      - "rabbitmq:{default.rabbitmq}"
    pullPolicy: ["{spec.override.statefulSet.spec.template.spec.containers[name=rabbitmq].imagePullPolicy}"]
    field: spec.image
  - kinds: [rabbitmq.com/RabbitmqCluster]
    when: "{spec.secretBackend.vault.defaultUserPath}"
    image:
      - "!{controlled} => {spec.secretBackend.vault.defaultUserUpdaterImage}"
      - "{env.DEFAULT_USER_UPDATER_IMAGE}"
      - "{default.updater} == * => */default-user-credential-updater:*"
      - "{default.updater}"
    field: spec.secretBackend.vault.defaultUserUpdaterImage
defaults:
  rabbitmq:
    3.12.2-management: [2.6.0, 2.7.0]
    3.13.1-management: [2.8.0]
    3.13.2-management: [2.9.0]
    3.13.7-management: [2.10.0, 2.11.0]
    4.0.5-management: [2.12.0, 2.12.1]
    4.1.0-management: [2.13.0, 2.14.0]
    4.1.1-management: [2.15.0, 2.16.0]
    4.1.3-management: [2.16.1, 2.17.0, 2.17.1, 2.17.2, 2.18.0, 2.19.0, 2.19.1, 2.19.2, 2.20.0, 2.20.1]
    4.2.6-management: [2.21.0, 2.21.1, 2.22.0, 2.22.1, 2.22.2, 2.22.3]
  updater:
    rabbitmqoperator/default-user-credential-updater:1.0.2: [2.6.0, 2.7.0, 2.8.0, 2.9.0, 2.10.0, 2.11.0, 2.12.0,
      2.12.1, 2.13.0, 2.14.0, 2.15.0, 2.16.0, 2.16.1, 2.17.0, 2.17.1, 2.17.2, 2.18.0, 2.19.0, 2.19.1, 2.19.2, 2.20.0,
      2.20.1]
    ghcr.io/rabbitmq/default-user-credential-updater:1.0.14: [2.21.0, 2.21.1, 2.22.0, 2.22.1, 2.22.2, 2.22.3]
