# A bundler profile. Check it with `bundler validate FILE`, and build it with `bundler build FILE`.
# For completion in an editor, save the output of `bundler schema` and name it here:
#   # yaml-language-server: $schema=profile.schema.json
apiVersion: bundler/v1
name: edge
arch: amd64                  # or arm64, or [amd64, arm64]

rke2:
  version: v1.35.7+rke2r1    # or a channel such as stable, which the lock pins
  install: tarball           # or rpm, with an rpm section
  # config:                  # RKE2's own config.yaml; the join token is given on the node
  #   profile: cis
  #   write-kubeconfig-mode: "0640"

network:
  provider: canal            # or calico, cilium, flannel, none
  # podCIDR: 10.42.0.0/16
  # serviceCIDR: 10.43.0.0/16

# cniPlugins:                # the reference plugins, in /opt/cni/<version> with bin linked to it
#   version: 1.7.1

# addons:
#   - name: cert-manager
#     repo: https://charts.jetstack.io
#     chart: cert-manager
#     version: v1.18.2
#     namespace: cert-manager
#     values: {crds: {enabled: true}}
#   - name: storage
#     builtin: local-path

# images:
#   include: [docker.io/library/redis:7.4]   # what no add-on names

# files:
#   - path: /etc/motd
#     content: "Managed by bundler.\n"

# cluster:
#   nodes:
#     - {name: a1, role: server, bootstrap: true, address: 192.0.2.10/24}
#     - {name: w1, role: agent, address: 192.0.2.20/24, labels: {example.com/vendor: "{{dmi.vendor}}"}}
