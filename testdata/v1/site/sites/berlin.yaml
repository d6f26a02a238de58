apiVersion: bundler/site/v1
name: berlin
cluster:
  server: 10.1.0.10
  labels:
    site: berlin
    tier: null
  nodes:
    - name: b1
      bootstrap: true
      address: 10.1.0.11/24
      gateway: 10.1.0.1
      mac: "52:54:00:00:01:11"
    - name: b2
      taints: ["gpu=yes:NoSchedule"]
      config:
        kubelet-arg: [max-pods=50]
rke2:
  role: agent
  config:
    tls-san: [k8s.berlin.example.com]
    debug: null
  registries:
    mirrors:
      docker.io:
        endpoint: ["https://registry.berlin.example.com"]
network:
  podCIDR: 10.60.0.0/16
  mtu: 1400
addons:
  - name: app
    values:
      image: registry.example.com/app:1.0
      replicas: 2
      config:
        greeting: Grüße <aus> Berlin
