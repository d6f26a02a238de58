apiVersion: helm.cattle.io/v1
kind: HelmChart
metadata:
  annotations:
    rke2.cattle.io/inject-cluster-config: "false"
  name: app
  namespace: kube-system
spec:
  bootstrap: true
  createNamespace: true
  failurePolicy: abort
  targetNamespace: "123"
  timeout: "10m0s"
  valuesContent: |
    probe: null
    replicas: 2
  chartContent: H4sIIGEgY2hhcnQ=
