name: the Flux operator
source:
  repository: github.com/controlplaneio-fluxcd/flux-operator
  version: v0.58.1
  files: [api/v1/fluxinstance_types.go, internal/builder/images.go]
operator: ["{operator.repository} ~ flux-operator$"]
rules:
  - kinds: [fluxcd.controlplane.io/FluxInstance]
    each: spec.components
    image: ["{spec.distribution.registry|noSlash}/{item}:*"]
    because: &because is the controller's version in that release of Flux
  - kinds: [fluxcd.controlplane.io/FluxInstance]
    for: [{name: source}, {name: kustomize}, {name: helm}, {name: notification}]
    when: "!{spec.components}"
    image: ["{spec.distribution.registry|noSlash}/<name>-controller:*"]
    because: *because
