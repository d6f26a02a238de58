name: Crossplane
source:
  repository: github.com/crossplane/crossplane
  version: v2.3.4
  files:
    - internal/controller/pkg/runtime/runtime.go
    - internal/controller/pkg/runtime/runtime_function.go
    - internal/controller/pkg/runtime/runtime_provider.go
# Crossplane downloads each package itself, which the air-gap check judges. It then runs the package of a Provider or a
# Function as a pod, so a node needs that one as an image too. No node ever pulls a Configuration.
rules:
  - kinds: [pkg.crossplane.io/Configuration]
    ignores: [spec.package]
  # Under any other policy, the node can pull from the registry that Crossplane has used.
  - kinds: [pkg.crossplane.io/Provider, pkg.crossplane.io/Function]
    when: "{spec.packagePullPolicy} == Never && {spec.package} ~ /.*[:@]"
    image: ["{spec.package}"]
    pullPolicy: [Never]
    remedy: set spec.package
