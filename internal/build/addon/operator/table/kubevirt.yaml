name: KubeVirt
source:
  repository: github.com/kubevirt/kubevirt
  version: v1.9.0, v1.7.0 and v1.4.0
  files:
    - pkg/virt-operator/util/config.go
    - pkg/virt-operator/resource/generate/components/deployments.go
    - pkg/virt-operator/resource/generate/components/virttemplate.go
    - pkg/virt-config/featuregate/active.go
operator:
  - "{operator.repository} ~ virt-operator$"
  - "{env.VIRT_OPERATOR_IMAGE}"
  - "{env.OPERATOR_IMAGE} ~ virt-operator"
release: "{tag}"
let:
  self: ["{env.VIRT_OPERATOR_IMAGE}", "{env.OPERATOR_IMAGE}", "{operator.image}"]
  registry: ["{spec.imageRegistry}", "{self~^(.*)/[^/]*virt-operator(?:[@:].*)?$}", "*"]
  prefix: ["{self~/([^/]*)virt-operator(?:[@:].*)?$}"]
  running:
    - "!{self} => *"
    - "{self~virt-operator:([^@/]+)(?:@.*)?$}"
    - "{self} ~ virt-operator$ => latest"
    - "{env.KUBEVIRT_VERSION}"
    - latest
  tag: ["{spec.imageTag}", "{running}"]
  gates: ["{spec.configuration.developerConfiguration.featureGates}"]
  component:
    - "{env.<variable>_IMAGE}"
    - >-
      {self} ~ @ && !{spec.imageTag} && !{running} is >=1.7 && {env.VIRT_API_SHASUM} =>
      {registry}/{prefix?}<name>@{env.<variable>_SHASUM}
    - "{registry}/{prefix?}<name>:{tag}"
  exports: ["{gates} has VMExport => yes", "{tag} is >=1.9 => yes"]
  reserves:
    - "{spec.configuration.persistentReservationConfiguration.enabled}"
    - "{gates} has PersistentReservation => true"
  templates:
    - "{spec.configuration.virtTemplateDeployment.enabled} == false =>"
    - "{gates} has Template => yes"
    - "{tag} is >=1.9 && !{spec.configuration.developerConfiguration.disabledFeatureGates} has Template => yes"
  policy: ["{spec.imagePullPolicy}", IfNotPresent]
rules:
  - kinds: [kubevirt.io/KubeVirt]
    for:
      - {name: virt-api, variable: VIRT_API}
      - {name: virt-controller, variable: VIRT_CONTROLLER}
      - {name: virt-handler, variable: VIRT_HANDLER}
      - {name: virt-launcher, variable: VIRT_LAUNCHER}
    image: ["{component}"]
    pullPolicy: ["{policy}"]
    remedy: set spec.imageRegistry and spec.imageTag
  - kinds: [kubevirt.io/KubeVirt]
    for:
      - {name: virt-exportproxy, variable: VIRT_EXPORTPROXY, unused: "!{exports}"}
      - {name: virt-exportserver, variable: VIRT_EXPORTSERVER, unused: "!{exports}"}
      - {name: sidecar-shim, variable: SIDECAR_SHIM, unused: "!{gates} has Sidecar"}
      - {name: pr-helper, variable: PR_HELPER, unused: "!{reserves} == true"}
      # Only `virtctl guestfs` starts this one.
      - {name: libguestfs-tools, variable: GS, unused: always}
    optional: <unused>
    image: ["{component}"]
    pullPolicy: ["{policy}"]
    remedy: set spec.imageRegistry and spec.imageTag
  - kinds: [kubevirt.io/KubeVirt]
    for: [{name: virt-synchronization-controller, variable: VIRT_SYNCHRONIZATIONCONTROLLER}]
    when: "!{tag} is <1.6"
    optional: "!{gates} has DecentralizedLiveMigration"
    image: ["{component}"]
    pullPolicy: ["{policy}"]
    remedy: set spec.imageRegistry and spec.imageTag
  - kinds: [kubevirt.io/KubeVirt]
    for:
      - {name: apiserver, variable: VIRT_TEMPLATE_APISERVER_IMAGE}
      - {name: controller, variable: VIRT_TEMPLATE_CONTROLLER_IMAGE}
    when: "{templates}"
    image: ["{env.<variable>}", "{registry}/{prefix?}virt-template-<name>:{default.templates}"]
    pullPolicy: ["{policy}"]
    remedy: set spec.configuration.virtTemplateDeployment.enabled to false
  # A job runs the operator of the wanted version, to write out the components' manifests.
  - kinds: [kubevirt.io/KubeVirt]
    when: "{self}"
    image:
      - "!{spec.imageRegistry} && !{spec.imageTag} => {self}"
      - "{running} is <1.7 => {self}"
      - "{registry}/virt-operator:{tag}"
    pullPolicy: ["{policy}"]
    remedy: set spec.imageRegistry and spec.imageTag
  - kinds: [kubevirt.io/KubeVirt]
    when: "{self} ~ virt-operator:[^/]*@ && !{spec.imageTag} && !{env.VIRT_API_IMAGE} && !{env.VIRT_API_SHASUM}"
    name: digest
    problem: makes KubeVirt look for every component under the digest of the operator's own image
    remedy: set spec.imageTag, or give the operator's VIRT_OPERATOR_IMAGE only a tag
defaults:
  templates:
    v0.1.7: [1.8.0, 1.8.1, 1.8.2]
    v0.1.8: [1.8.3, 1.8.4]
    v0.2.2: [1.9.0]
