# A Cluster API management cluster: Rancher Turtles, with cert-manager, which it
# needs, and the ConfigMaps that hold its providers' manifests, which it would
# otherwise download from GitHub.
#
#   bundler images profiles/turtles.yaml
#   bundler build profiles/turtles.yaml
apiVersion: bundler/v1
name: turtles
rke2:
  version: v1.32.13+rke2r2 # of the age of these charts

# RKE2 installs these charts all at once, so one may fail because cert-manager's
# webhook is not up yet. The default failurePolicy, retry, then tries it again.
addons:
  - name: cert-manager
    repo: https://charts.jetstack.io
    chart: cert-manager
    version: v1.18.2
    namespace: cert-manager
    values:
      crds: {enabled: true}

  - name: turtles-airgap
    repo: https://suse-edge.github.io/charts
    chart: rancher-turtles-airgap-resources
    version: 0.8.1
    namespace: rancher-turtles-system

  - name: rancher-turtles
    repo: https://suse-edge.github.io/charts
    chart: rancher-turtles
    version: 0.8.1+up0.19.0
    namespace: rancher-turtles-system
    timeout: 15m # its hooks wait for cert-manager, which RKE2 installs at the same time
    values:
      rancherTurtles:
        features:
          # In this version it has no way to read local manifests.
          addon-provider-fleet: {enabled: false}
      cluster-api-operator:
        cluster-api:
          # Each selector is a string that holds JSON. Each imageUrl repeats the image in
          # the ConfigMap, since the controller has another registry compiled in.
          core:
            imageUrl: registry.rancher.com/rancher/cluster-api-controller:v1.9.5
            fetchConfig: {selector: '{"matchLabels": {"provider-components": "core"}}'}
          rke2:
            bootstrap:
              imageUrl: ghcr.io/rancher/cluster-api-provider-rke2-bootstrap:v0.15.1
              fetchConfig: {selector: '{"matchLabels": {"provider-components": "rke2-bootstrap"}}'}
            controlPlane:
              imageUrl: ghcr.io/rancher/cluster-api-provider-rke2-controlplane:v0.15.1
              fetchConfig: {selector: '{"matchLabels": {"provider-components": "rke2-control-plane"}}'}
          metal3:
            infrastructure:
              fetchConfig: {selector: '{"matchLabels": {"provider-components": "metal3"}}'}
