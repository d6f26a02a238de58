name: the GPU operator
source:
  repository: github.com/NVIDIA/gpu-operator
  version: v26.3.3
  files:
    - controllers/object_controls.go
    - controllers/state_manager.go
    - api/nvidia/v1/clusterpolicy_types.go
    - api/nvidia/v1alpha1/nvidiadriver_types.go
operator: ["{operator.repository} ~ gpu-operator$"]
let:
  named:
    - "{<at>.version} ~ ^sha256: => {<at>.repository}/{<at>.image}@{<at>.version}"
    - "{<at>.repository}/{<at>.image}:{<at>.version}"
    - "!{<at>.repository} && !{<at>.version} && {<at>.image} ~ [/:] => {<at>.image}"
    - "{<at>.image} ~ / => {<at>.image}:{<at>.version}"
    - "{env.<variable>}"
    - "{<at>.repository}/{<at>.image}:*"
  # The tag gets the node's OS, as in -ubuntu24.04. A precompiled driver's gets the kernel's version before that.
  image:
    - "{named} ~ (sha256:|\\*$) => {named}"
    - "{<at>.usePrecompiled} == true => {named}-*-*"
    - "{named}-*"
  classic: ["!{spec.driver.useNvidiaDriverCRD} == true => yes"]
  driver: ["{classic} && {spec.driver} && !{spec.driver.enabled} == false => yes"]
rules:
  - kinds: [nvidia.com/<kind>]
    for:
      - {kind: ClusterPolicy, at: spec.driver, variable: DRIVER_IMAGE, if: "{driver}"}
      - {kind: ClusterPolicy, at: spec.gds, variable: GDS_IMAGE, if: "{driver} && {spec.gds.enabled} == true"}
      - kind: ClusterPolicy
        at: spec.gdrcopy
        variable: GDRCOPY_IMAGE
        if: "{driver} && {spec.gdrcopy.enabled} == true"
      - kind: ClusterPolicy
        at: spec.vgpuManager
        variable: VGPU_MANAGER_IMAGE
        if: "{classic} && {spec.sandboxWorkloads.enabled} == true && {spec.vgpuManager.enabled} == true"
      - {kind: NVIDIADriver, at: spec, variable: "", if: "{spec}"}
      - {kind: NVIDIADriver, at: spec.gds, variable: "", if: "{spec.gds.enabled} == true"}
      - {kind: NVIDIADriver, at: spec.gdrcopy, variable: "", if: "{spec.gdrcopy.enabled} == true"}
    when: <if>
    image: ["{image}"]
    pullPolicy: ["{<at>.imagePullPolicy}", IfNotPresent]
    field: <at>.image
    ignores: [<at>.repository]
    because: depends on each node, as in ubuntu24.04, or 6.8.0-60-generic-ubuntu24.04 for a precompiled driver
    remedy: set <at>.version to a sha256 digest if the driver is not precompiled
  # The script that does this is nvidia-driver in github.com/NVIDIA/gpu-driver-container, read at commit 06a208c.
  - kinds: [nvidia.com/<kind>]
    for:
      - {kind: ClusterPolicy, at: spec.driver, config: spec.driver.repoConfig.configMapName, if: "{driver}"}
      - {kind: NVIDIADriver, at: spec, config: spec.repoConfig.name, if: "{spec}"}
    when: "<if> && !{<at>.usePrecompiled} == true && !{<config>}"
    problem: has the driver compiled on each node, by a container that downloads the kernel's headers
    remedy: >-
      point <config> at a package mirror at the site, or set <at>.usePrecompiled,
      or install the driver on the hosts and turn the operator's off
