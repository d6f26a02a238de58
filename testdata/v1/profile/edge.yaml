# Every key of bundler/v1. Later releases must read this file to the same result.
apiVersion: bundler/v1
name: edge
extends: common.yaml
arch: [amd64, arm64]
rke2:
  version: 1.34.3
  release: rke2r1
  install: rpm
  role: server
  imageCache: true
  config: {profile: cis, tls-san: [rke2.example.com], write-kubeconfig-mode: "0640"}
  registries:
    mirrors:
      docker.io: {endpoint: ["https://registry.example.com:5000"], rewrite: {"^(.*)$": "hub/$1"}}
    configs:
      registry.example.com:5000:
        tls: {ca_file: /etc/rancher/ca.pem, cert_file: /etc/rancher/node.pem, key_file: /etc/rancher/node.key, insecure_skip_verify: false}
rpm:
  os: el9
  channel: stable
  rke2Key: keys/vendor.asc
  repos: [{name: baseos, url: "https://mirror.example.com/9/BaseOS/$basearch/os/", key: keys/vendor.asc}]
  packages: [nfs-utils, ./local.rpm]
  installed: host-packages.txt
cniPlugins: {version: 1.7.1, keep: [1.6.2], root: /opt/cni, mode: "0755", owner: root, group: root}
network:
  provider: calico
  multus: false
  podCIDR: 10.42.0.0/16
  serviceCIDR: 10.43.0.0/16
  mtu: 1450
  encapsulation: vxlan
  autodetection: first-found
  tolerations: [{key: edge, operator: Equal, value: "yes", effect: NoExecute, tolerationSeconds: 30}]
  reporting: false
  values: {installation: {controlPlaneReplicas: 1}}
  failurePolicy: abort
addons:
  - {name: cert-manager, repo: "https://charts.jetstack.io", chart: cert-manager, version: v1.18.2,
     namespace: cert-manager, values: {crds: {enabled: true}}, keyring: keys/vendor.asc, timeout: 10m}
  - name: app
    chart: ./app.tgz
    namespace: apps
    valuesFiles: [app.yaml]
    bootstrap: true
    apiVersions: [monitoring.coreos.com/v1/ServiceMonitor]
    lookup: [{apiVersion: v1, kind: Namespace, metadata: {name: apps}}]
  - name: policies
    manifests:
      - ./policies/
      - {url: "https://example.com/crds.yaml", sha256: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08}
  - {name: storage, builtin: local-path, claimRoot: /srv/volumes, defaultClass: true, image: "example.com/provisioner:1", helperImage: "busybox:1.37"}
  - {name: unwanted, enabled: false}
images: {include: [docker.io/library/redis:7.4], exclude: ["example.com/debug/*"]}
waive: [pull-policy/app]
files:
  - {path: /etc/motd, content: "pods: {{.PodCIDR}}\n", template: true, mode: "0644", owner: root, group: adm, role: server}
  - {path: /etc/rancher/ca.pem, from: keys/vendor.asc}
  - path: /usr/local/bin/helm
    url: https://get.helm.sh/helm-v3.19.0-linux-{{arch}}.tar.gz
    member: linux-{{arch}}/helm
    sha256:
      amd64: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
      arm64: 60303ae22b998861bce3b28f33eec1be758a213c86c93c076dbe9f558c11c752
cluster:
  server: rke2.example.com
  labels: {example.com/vendor: "{{dmi.vendor}}"}
  nodes:
    - {name: a1, role: server, bootstrap: true, mac: "52:54:00:00:00:0a", address: 192.0.2.10/24,
       gateway: 192.0.2.1, labels: {rack: r1}, taints: ["edge=yes:NoSchedule", {key: slow, value: disk, effect: NoExecute}]}
os:
  base: base.tar
  kernelArgs: [console=ttyS0]
  users: [{name: ops, sshKeys: ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"]}]
