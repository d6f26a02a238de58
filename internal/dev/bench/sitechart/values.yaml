image: ""
address: ""
components: [controller, webhook, exporter]
replicas: 2
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 256Mi}
tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
settings: {logLevel: info, leaderElection: true, syncPeriod: 10m}
