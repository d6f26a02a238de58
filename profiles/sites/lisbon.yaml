# This site also has an agent, with a setting of its own.
apiVersion: bundler/site/v1
name: lisbon
cluster:
  server: &floating 10.2.0.10
  labels: {topology.kubernetes.io/zone: lisbon}
  nodes:
    - {name: lisbon-1, address: 10.2.0.11/24, gateway: 10.2.0.1, bootstrap: true}
    - {name: lisbon-2, address: 10.2.0.12/24, gateway: 10.2.0.1}
    - {name: lisbon-3, address: 10.2.0.13/24, gateway: 10.2.0.1}
    - name: lisbon-4
      role: agent
      address: 10.2.0.21/24
      gateway: 10.2.0.1
      config: {kubelet-arg: [max-pods=200]}
rke2:
  config:
    tls-san: [k8s.lisbon.example.com]
addons:
  - name: kube-vip
    values:
      config: {address: *floating}
