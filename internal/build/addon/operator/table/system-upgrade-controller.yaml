name: system-upgrade-controller
source:
  repository: github.com/rancher/system-upgrade-controller
  version: v0.20.1
  files: [pkg/upgrade/job/job.go, pkg/upgrade/container/container.go, pkg/upgrade/handle_upgrade.go]
operator:
  - "{operator.repository} ~ system-upgrade-controller$"
  - "{env.SYSTEM_UPGRADE_CONTROLLER_NAME}"
let:
  kubectl: ["{env.SYSTEM_UPGRADE_JOB_KUBECTL_IMAGE}", "rancher/kubectl:{default.kubectl}"]
  evicts: ["{spec.drain}", "{spec.cordon} == true => yes"]
# The jobs' pull policy is one setting of the controller, which the air-gap check judges there and not for each Plan.
rules:
  - kinds: [upgrade.cattle.io/Plan]
    for: [{step: prepare}, {step: upgrade}]
    image:
      - "{spec.<step>.image} ~ (@|:[^/]*$) => {spec.<step>.image}"
      - "{spec.<step>.image}:{spec.version|dashes}"
      - "{spec.channel} => {spec.<step>.image}:*"
    pullPolicy: [IfNotPresent]
    field: spec.<step>.image
    because: is whatever spec.channel answers at the site
    remedy: set spec.version
  - kinds: [upgrade.cattle.io/Plan]
    when: "{evicts} && {operator.image}"
    image: ["{kubectl}"]
    pullPolicy: [IfNotPresent]
    remedy: set SYSTEM_UPGRADE_JOB_KUBECTL_IMAGE in the controller
  # Plans are usually applied later, as those of `bundler plans` are.
  - image: ["{kubectl}"]
    optional: "!{env.SYSTEM_UPGRADE_JOB_KUBECTL_IMAGE}"
    pullPolicy: [IfNotPresent]
    remedy: set SYSTEM_UPGRADE_JOB_KUBECTL_IMAGE in the controller
defaults:
  kubectl:
    v1.25.4: [0.13.0, 0.13.1, 0.13.2, 0.13.3, 0.13.4]
    v1.30.3: [0.14.0, 0.14.1, 0.14.2, 0.15.0, 0.15.1, 0.15.2, 0.15.3, 0.16.0, 0.16.1, 0.16.2, 0.16.3, 0.17.0, 0.18.0,
      0.19.0, 0.19.1, 0.19.2, 0.20.1]
