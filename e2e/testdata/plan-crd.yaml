# Those fields of system-upgrade-controller's Plan that bundler writes or reads, with their types.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: plans.upgrade.cattle.io}
spec:
  group: upgrade.cattle.io
  scope: Namespaced
  names: {kind: Plan, plural: plans}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [upgrade]
              properties:
                version: &text {type: string}
                serviceAccountName: *text
                concurrency: &number {type: integer}
                jobActiveDeadlineSecs: *number
                nodeSelector:
                  type: object
                  properties:
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        properties: {key: *text, operator: *text, values: &texts {type: array, items: *text}}
                tolerations:
                  type: array
                  items: {type: object, properties: {key: *text, operator: *text}}
                drain: {type: object, properties: {skipWaitForDeleteTimeout: *number}}
                prepare: &container
                  type: object
                  required: [image]
                  properties:
                    image: *text
                    args: *texts
                    envs:
                      type: array
                      items: {type: object, required: [name], properties: {name: *text, value: *text}}
                upgrade: *container
            status:
              type: object
              properties: {latestVersion: *text, latestHash: *text}
