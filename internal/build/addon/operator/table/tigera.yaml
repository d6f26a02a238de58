name: Tigera's operator
source:
  repository: github.com/tigera/operator
  version: v1.42.4
  files: [pkg/components/references.go, pkg/components/calico.go, pkg/components/images.go, pkg/render/node.go]
operator: ["{operator.repository} ~ tigera[/-]operator$", "{env.TIGERA_OPERATOR_INIT_IMAGE_VERSION}"]
lookup:
  installation: {kind: [operator.tigera.io/Installation], name: [default]}
  digests: {kind: [operator.tigera.io/ImageSet], name: ["calico-{default.calico}"]}
let:
  registry:
    - "!{installation.spec.registry} == UseDefault => {installation.spec.registry|noSlash}"
    - "{default.registry|noSlash}"
  directory: ["!{installation.spec.imagePath} == UseDefault => {installation.spec.imagePath|noSlash}", calico]
  prefix: ["!{installation.spec.imagePrefix} == UseDefault => {installation.spec.imagePrefix}"]
  name: ["{registry}/{directory}/{prefix?}<name>"]
rules:
  # Without the operator in an add-on, these objects are for RKE2's own Calico, whose images the release has.
  - kinds: [operator.tigera.io/<kind>]
    for:
      - {kind: Installation, name: node, if: ""}
      - {kind: Installation, name: typha, if: ""}
      - {kind: Installation, name: kube-controllers, if: ""}
      - {kind: Installation, name: cni, if: "{spec.cni.type} ~ ^(Calico)?$"}
      - {kind: Installation, name: pod2daemon-flexvol, if: "!{spec.flexVolumePath} == None"}
      - {kind: Installation, name: csi, if: "!{spec.kubeletVolumePluginPath} == None"}
      - {kind: Installation, name: node-driver-registrar, if: "!{spec.kubeletVolumePluginPath} == None"}
      - {kind: Installation, name: key-cert-provisioner, if: "{spec.certificateManagement}"}
      - {kind: APIServer, name: apiserver, if: ""}
      - {kind: Goldmane, name: goldmane, if: ""}
      - {kind: Whisker, name: whisker, if: ""}
      - {kind: Whisker, name: whisker-backend, if: ""}
    when: "<if> && {operator.image} && {installation.spec.variant} ~ ^(Calico)?$"
    image:
      - "{name}@{digests.spec.images[image=calico/<name>].digest}"
      - "{installation.spec.fipsMode} == Enabled => {name}:*"
      - "{name}:{default.calico}"
    pullPolicy: [IfNotPresent]
    because: follows from the operator's release and mode, and bundler does not know these
  - kinds: [operator.tigera.io/Installation]
    when: "{operator.image} && !{spec.variant} ~ ^(Calico)?$"
    image: ["*/tigera/*"]
    because: is each image of Calico Enterprise
  # Its entries are keys by which the operator finds a digest, and not the names that it pulls.
  - kinds: [operator.tigera.io/ImageSet]
    ignores: ["spec.images[]"]
defaults:
  calico:
    v3.29.0: [1.36.0, 1.36.1]
    v3.29.1: [1.36.2, 1.36.3, 1.36.4]
    v3.29.2: [1.36.5, 1.36.6]
    v3.29.3: [1.36.7, 1.36.8]
    v3.29.4: [1.36.9, 1.36.10, 1.36.11]
    v3.29.5: [1.36.12, 1.36.13]
    v3.29.6: [1.36.14, 1.36.15]
    v3.29.7: [1.36.16]
    v3.30.0: [1.38.0]
    v3.30.1: [1.38.1, 1.38.2]
    v3.30.2: [1.38.3, 1.38.4, 1.38.5]
    v3.30.3: [1.38.6]
    v3.30.4: [1.38.7, 1.38.8]
    v3.30.5: [1.38.9, 1.38.10]
    v3.30.6: [1.38.11, 1.38.12]
    v3.30.7: [1.38.13, 1.38.14, 1.38.15, 1.38.16]
    v3.31.0: [1.40.0]
    v3.31.1: [1.40.1]
    v3.31.2: [1.40.2]
    v3.31.3: [1.40.3, 1.40.4, 1.40.5, 1.40.6]
    v3.31.4: [1.40.7]
    v3.31.5: [1.40.8, 1.40.9, 1.40.10, 1.40.11, 1.40.12]
    v3.31.6: [1.40.13, 1.40.14]
    v3.31.7: [1.40.15]
    v3.32.0: [1.42.0, 1.42.1, 1.42.2]
    v3.32.1: [1.42.3, 1.42.4]
  registry:
    docker.io/: [1.36.0, 1.36.1, 1.36.2, 1.36.3, 1.36.4, 1.36.5, 1.36.6, 1.36.7, 1.36.8, 1.36.9, 1.36.10, 1.36.11,
      1.36.12, 1.36.13, 1.36.14, 1.36.15, 1.36.16, 1.38.0, 1.38.1, 1.38.2, 1.38.3, 1.38.4, 1.38.5, 1.38.6]
    quay.io/: [1.38.7, 1.38.8, 1.38.9, 1.38.10, 1.38.11, 1.38.12, 1.38.13, 1.38.14, 1.38.15, 1.38.16, 1.40.0, 1.40.1,
      1.40.2, 1.40.3, 1.40.4, 1.40.5, 1.40.6, 1.40.7, 1.40.8, 1.40.9, 1.40.10, 1.40.11, 1.40.12, 1.40.13, 1.40.14,
      1.40.15, 1.42.0, 1.42.1, 1.42.2, 1.42.3, 1.42.4]
