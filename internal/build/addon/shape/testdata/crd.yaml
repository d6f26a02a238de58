apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gears.shape.test}
spec:
  group: shape.test
  scope: Namespaced
  names: {kind: Gear, plural: gears}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, properties: {phase: {type: string}}}
            spec:
              type: object
              required: [metal]
              properties:
                metal: {type: string, enum: [iron, brass], default: iron}
                maker: {type: string, pattern: '^[a-z]+$'}
                teeth: {type: integer, format: int32, minimum: 3}
                ratio: {type: number}
                made: {type: string, format: date-time}
                port: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}
                note: {type: string, nullable: true}
                marks: {type: object, additionalProperties: {type: string}}
                extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
                loose: {type: object, properties: {a: {type: string}}, additionalProperties: true}
                parts: {type: array, x-kubernetes-preserve-unknown-fields: true, items: {type: object, properties: {a: {type: string}}}}
                sides: {type: array, items: {type: string}, x-kubernetes-list-type: set}
                axles:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items: {type: object, required: [name], properties: {name: {type: string}, size: {type: integer}}}
