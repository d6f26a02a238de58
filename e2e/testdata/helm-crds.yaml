# The fields of RKE2's Helm controller that every supported release has.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: helmcharts.helm.cattle.io}
spec:
  group: helm.cattle.io
  names: {kind: HelmChart, plural: helmcharts}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                chart: {type: string}
                repo: {type: string}
                version: {type: string}
                chartContent: {type: string, format: byte}
                targetNamespace: {type: string}
                createNamespace: {type: boolean}
                valuesContent: {type: string}
                set: {type: object, additionalProperties: {x-kubernetes-int-or-string: true}}
                bootstrap: {type: boolean}
                failurePolicy: {type: string, enum: [abort, reinstall], default: reinstall}
                timeout: {type: string, format: duration}
                backOffLimit: {type: integer}
                jobImage: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: helmchartconfigs.helm.cattle.io}
spec:
  group: helm.cattle.io
  names: {kind: HelmChartConfig, plural: helmchartconfigs}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                valuesContent: {type: string}
                # Only the releases whose own charts use retry accept it.
                failurePolicy: {type: string, enum: [abort, reinstall, retry], default: reinstall}
