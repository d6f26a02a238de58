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
    - "{named} ~ \\*$ => {named}"
    # A precompiled driver cannot be pinned by digest, and this makes such a name invalid.
    - "{<at>.usePrecompiled} == true => {named}-*-*"
    - "{named} ~ sha256: => {named}"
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
    because: >-
      is each node's OS, as in ubuntu24.04, with its kernel first for a precompiled driver, as in
      6.8.0-60-generic-ubuntu24.04
  - kinds: [nvidia.com/ClusterPolicy]
    for: [{at: spec.driver, variable: DRIVER_IMAGE}]
    when: "{driver} && !{named}"
    image: ["*"]
    because: is the driver's image, which the object does not name in full
    remedy: set repository, image and version in spec.driver, or turn it off
  # The script that does this is nvidia-driver in github.com/NVIDIA/gpu-driver-container, read at commit 06a208c.
  - kinds: [nvidia.com/<kind>]
    for:
      - {kind: ClusterPolicy, at: spec.driver, config: spec.driver.repoConfig.configMapName, if: "{driver}"}
      - {kind: NVIDIADriver, at: spec, config: spec.repoConfig.name, if: "{spec}"}
    when: "<if> && !{<at>.usePrecompiled} == true && !{<config>}"
    name: kernel-headers
    problem: >-
      has the driver compiled on each node, by a container that downloads the kernel's headers even if its image is
      bundled
    remedy: >-
      set <config> to a ConfigMap with the repository files of a package mirror at the site, or set
      <at>.usePrecompiled, or install the driver on the hosts and turn the operator's off, or waive this if the image
      already uses such a mirror
