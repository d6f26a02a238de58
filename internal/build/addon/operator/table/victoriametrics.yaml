name: the VictoriaMetrics operator
source:
  repository: github.com/VictoriaMetrics/operator
  version: v0.74.1
  files:
    - internal/config/config.go
    - internal/controller/operator/factory/build/defaults.go
    - internal/controller/operator/factory/build/container.go
operator: ["{operator.repository} ~ victoriametrics[/-]operator$"]
let:
  name: ["{<at>.image.repository}", "{env.<variable>_IMAGE}", "victoriametrics/<name>"]
  repository: ["!{name} ~ /.*/ => {env.VM_CONTAINERREGISTRY|noSlash}/{name}", "{name}"]
  metrics: ["{env.VM_METRICS_VERSION}", "{default.metrics}"]
  tag:
    - "{<at>.image.tag}"
    # A licence changes the tag.
    - "{spec.license} => *"
    - "{<at>.componentVersion}"
    - "{spec.clusterVersion}"
    - "{env.<variable>_VERSION}"
    - "{metrics} == * => *"
    - "{metrics}<suffix>"
  alertmanager: ["{spec.image.repository}", "{env.VM_VMALERTMANAGER_ALERTMANAGERDEFAULTBASEIMAGE}", prom/alertmanager]
  alertmanagerTag:
    - "{spec.image.tag}"
    - "{spec.componentVersion}"
    - "{env.VM_VMALERTMANAGER_ALERTMANAGERVERSION}"
    - "{default.alertmanager}"
  reloader:
    - "{spec.configReloaderImage}"
    - "{spec.configReloaderImageTag}"
    - "{env.VM_CUSTOMCONFIGRELOADERIMAGE}"
    - "{env.VM_CONFIG_RELOADER_IMAGE}"
    - "victoriametrics/operator:config-reloader-{env.VM_OPERATOR_VERSION}"
    - "{operator.version} is >=0.66 => victoriametrics/operator:config-reloader-v{operator.version}"
    - "*reload*"
rules:
  - kinds: [operator.victoriametrics.com/<kind>]
    for:
      - {kind: VMSingle, at: spec, name: victoria-metrics, variable: VM_VMSINGLEDEFAULT, suffix: ""}
      - {kind: VMAgent, at: spec, name: vmagent, variable: VM_VMAGENTDEFAULT, suffix: ""}
      - {kind: VMAlert, at: spec, name: vmalert, variable: VM_VMALERTDEFAULT, suffix: ""}
      - {kind: VMAuth, at: spec, name: vmauth, variable: VM_VMAUTHDEFAULT, suffix: ""}
    image: ["{repository}:{tag}"]
    pullPolicy: ["{spec.image.pullPolicy}", IfNotPresent]
    field: spec.image.repository
    remedy: set spec.image.tag
  - kinds: [operator.victoriametrics.com/VMCluster]
    for:
      - {at: spec.vmselect, name: vmselect, variable: VM_VMCLUSTERDEFAULT_VMSELECTDEFAULT, suffix: -cluster}
      - {at: spec.vminsert, name: vminsert, variable: VM_VMCLUSTERDEFAULT_VMINSERTDEFAULT, suffix: -cluster}
      - {at: spec.vmstorage, name: vmstorage, variable: VM_VMCLUSTERDEFAULT_VMSTORAGEDEFAULT, suffix: -cluster}
    when: "{<at>}"
    image: ["{repository}:{tag}"]
    pullPolicy: ["{<at>.image.pullPolicy}", IfNotPresent]
    field: <at>.image.repository
    remedy: set <at>.image.tag
  - kinds: [operator.victoriametrics.com/VMAlertmanager]
    image:
      - "!{alertmanager} ~ /.*/ => {env.VM_CONTAINERREGISTRY|noSlash}/{alertmanager}:{alertmanagerTag}"
      - "{alertmanager}:{alertmanagerTag}"
    pullPolicy: ["{spec.image.pullPolicy}", IfNotPresent]
    field: spec.image.repository
    remedy: set spec.image.tag
  - kinds:
      - operator.victoriametrics.com/VMAgent
      - operator.victoriametrics.com/VMAlert
      - operator.victoriametrics.com/VMAuth
      - operator.victoriametrics.com/VMAlertmanager
    when: "{operator.image}"
    image: ["!{reloader} ~ (/.*/|^\\*) => {env.VM_CONTAINERREGISTRY|noSlash}/{reloader}", "{reloader}"]
    remedy: set spec.configReloaderImageTag to a whole image name
defaults:
  metrics:
    v1.123.0: [0.62.0]
    v1.125.0: [0.63.0]
    v1.128.0: [0.64.0, 0.64.1, 0.65.0]
    v1.131.0: [0.66.0, 0.66.1]
    v1.134.0: [0.67.0]
    v1.136.0: [0.68.0, 0.68.1, 0.68.2, 0.68.3, 0.68.4]
    v1.144.0: [0.68.5]
    v1.146.0: [0.68.6]
    v1.147.0: [0.68.7, 0.73.0, 0.73.1]
    v1.140.0: [0.69.0]
    v1.143.0: [0.70.0, 0.70.1]
    v1.145.0: [0.71.0, 0.72.0]
    v1.148.0: [0.74.0, 0.74.1]
  alertmanager:
    v0.28.1: [0.62.0, 0.63.0, 0.64.0, 0.64.1, 0.65.0]
    v0.29.0: [0.66.0, 0.66.1, 0.67.0]
    v0.31.0: [0.68.0, 0.68.1, 0.68.2, 0.68.3, 0.68.4, 0.68.5, 0.68.6, 0.68.7, 0.69.0, 0.70.0, 0.70.1, 0.71.0, 0.72.0,
      0.73.0, 0.73.1, 0.74.0, 0.74.1]
