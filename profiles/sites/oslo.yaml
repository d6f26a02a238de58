# This site has no router. bundler then adds a default route on the interface
# that has the node's address, and kube-vip uses that interface.
apiVersion: bundler/site/v1
name: oslo
cluster:
  server: &floating 10.3.0.10
  labels: {topology.kubernetes.io/zone: oslo}
  nodes:
    - {name: oslo-1, address: 10.3.0.11/24, bootstrap: true}
    - {name: oslo-2, address: 10.3.0.12/24}
    - {name: oslo-3, address: 10.3.0.13/24}
rke2:
  config:
    tls-san: [k8s.oslo.example.com]
addons:
  - name: kube-vip
    values:
      config: {address: *floating}
