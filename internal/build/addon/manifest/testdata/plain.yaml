apiVersion: v1
kind: Namespace
metadata:
  name: other
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: wides.example.com
spec:
  group: example.com
  names:
    kind: Wide
  scope: Cluster
  versions:
    - name: v1
      served: true
---
apiVersion: v1
kind: Secret
metadata:
  name: a
  namespace: apps
---
apiVersion: example.com/v1
kind: Wide
metadata:
  name: a
---
apiVersion: v1
kind: Secret
metadata:
  name: a
  namespace: other
