name: NVIDIA's network operator
source:
  repository: github.com/Mellanox/network-operator
  version: v26.4.1
  files: [pkg/state/state_ofed.go]
operator: ["{operator.repository} ~ (nvidia|mellanox).*/network-operator$"]
let:
  name: ["{spec.ofedDriver.repository}/{spec.ofedDriver.image}"]
rules:
  - kinds: [mellanox.com/NicClusterPolicy]
    image:
      - "{spec.ofedDriver.version} ~ ^sha256: => {name}@{spec.ofedDriver.version}"
      - "{name}:{spec.ofedDriver.version}-*"
    field: spec.ofedDriver.image
    because: depends on each node, as in ubuntu24.04-amd64, with the kernel's version first for a precompiled driver
