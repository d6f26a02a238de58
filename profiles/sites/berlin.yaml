apiVersion: bundler/site/v1
name: berlin
cluster:
  # A free address on the servers' network. The anchor gives kube-vip the same one.
  server: &floating 10.1.0.10
  labels: {topology.kubernetes.io/zone: berlin}
  nodes:
    - {name: berlin-1, address: 10.1.0.11/24, gateway: 10.1.0.1, bootstrap: true}
    - {name: berlin-2, address: 10.1.0.12/24, gateway: 10.1.0.1}
    - {name: berlin-3, address: 10.1.0.13/24, gateway: 10.1.0.1}
rke2:
  config:
    tls-san: [k8s.berlin.example.com]
addons:
  - name: kube-vip
    values:
      config: {address: *floating}
