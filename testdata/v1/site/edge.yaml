apiVersion: bundler/v1
name: edge
rke2:
  version: v1.34.3+rke2r1
  config: {debug: true}
cluster: {labels: {tier: edge}}
addons: [{name: app, chart: ./app}]
sites: [sites/]
