apiVersion: helm.cattle.io/v1
kind: HelmChart
metadata:
  annotations:
    bundler.io/retry: "true"
    rke2.cattle.io/inject-cluster-config: "false"
  name: app
  namespace: kube-system
spec:
  bootstrap: true
  createNamespace: true
  failurePolicy: retry
  forceConflicts: true
  targetNamespace: "123"
  timeout: "10m0s"
  valuesContent: |
    probe: null
    replicas: 2
  chartContent: H4sIIGEgY2hhcnQ=
