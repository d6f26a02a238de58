# Cilium as the pod network, and volumes on each node's own disk.
#
#   bundler build profiles/cilium.yaml
apiVersion: bundler/v1
name: cilium
arch: [amd64, arm64]
rke2:
  version: v1.35.7+rke2r1

network:
  provider: cilium
  encapsulation: geneve
  values: # anything else for RKE2's rke2-cilium chart
    hubble: {enabled: true}

addons:
  - name: storage
    builtin: local-path
    claimRoot: /opt/local-path-provisioner
    defaultClass: true
