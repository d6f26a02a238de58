name: the AWX operator
source:
  repository: github.com/ansible/awx-operator
  version: 2.19.1
  files:
    - roles/installer/defaults/main.yml
    - roles/installer/tasks/resources_configuration.yml
    - roles/installer/tasks/database_configuration.yml
operator: ["{operator.repository} ~ awx-operator$"]
let:
  # The operator's image sets this variable, so a manifest seldom does.
  version: ["{env.DEFAULT_AWX_VERSION}", "*"]
  postgres: ["{default.postgres} == * => *postgres*", "{default.postgres}"]
  policy: ["{spec.image_pull_policy}", IfNotPresent]
rules:
  - kinds: [awx.ansible.com/AWX]
    for:
      - {field: image, variable: AWX, default: "quay.io/ansible/awx:{version}", unused: ""}
      - {field: redis_image, variable: AWX_REDIS, default: "docker.io/redis:{default.redis}", unused: ""}
      - field: postgres_image
        variable: AWX_POSTGRES
        default: "{postgres}"
        unused: "{spec.postgres_configuration_secret}"
    image: ["{spec.<field>}:{spec.<field>_version}", "{env.RELATED_IMAGE_<variable>}", <default>]
    optional: <unused>
    pullPolicy: ["{policy}"]
    field: spec.<field>
    remedy: set spec.<field> and spec.<field>_version
  - kinds: [awx.ansible.com/AWX]
    image:
      - "{spec.control_plane_ee_image}"
      - "{env.RELATED_IMAGE_CONTROL_PLANE_EE}"
      - "quay.io/ansible/awx-ee:{version}"
    pullPolicy: ["{policy}"]
    field: spec.control_plane_ee_image
defaults:
  redis: {"7": [2.19.1]}
  postgres: {"quay.io/sclorg/postgresql-15-c9s:latest": [2.19.1]}
