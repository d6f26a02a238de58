apiVersion: bundler/v1
rke2:
  config:
    tls-san: [old.example.com]
    selinux: true
addons:
  - {name: cert-manager, values: {replicaCount: 2, crds: {keep: false}}}
