# Objects for Kubernetes 1.34, with the CRD in crd.yaml. The line above each says when it is refused or loses something
# (always, helm4 or never), and then a part of the message. No message may contain hunter2.
# The tests of this package and those against a real API server both read this file.
--- # always data.a is a number instead of text
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: 1.10}}
--- # always data.a is a boolean
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: yes}}
--- # always data.a is a map
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: {b: hunter2}}}
--- # never
{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {a: null}, annotations: {Example.com/A: b}, creationTimestamp: null}, data: {a: "1.10", b: null, 9000: c, day: 2026-01-31}}
--- # always data["a/b"] is a key
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a/b: c}}
--- # always metadata.labels.a is a number
{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {a: 1.10}}}
--- # always metadata.annotations.a is a boolean
{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {a: true}}}
--- # always metadata.labels.a has a value
{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {a: 1.0+hunter2}}}
--- # always metadata.labels["a b"] is a key
{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {a b: c}}}
--- # always did you mean data?
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, Data: {a: b}}
--- # helm4 extra is not a field
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, extra: null}
--- # always data.a is not base64
{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: hunter2}}
--- # always stringData.a is a number
{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: 0755}}
--- # always a key of stringData is a key
{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {"password:hunter2": ""}}
--- # never
{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: aHVudGVyMg==}}
--- # always containers[0].env[0].value is a number
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i, env: [{name: A, value: 8080}]}]}}}}
--- # always containers[0].args[1] is a number
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i, args: [sleep, 60]}]}}}}
--- # always template.metadata.annotations.port is a number
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}, annotations: {port: 9100}}, spec: {containers: [{name: c, image: i}]}}}}
--- # always nodeSelector.gpu is a boolean
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {nodeSelector: {gpu: true}, containers: [{name: c, image: i}]}}}}
--- # always nodeSelector is a list instead of a map
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {nodeSelector: [], containers: [{name: c, image: i}]}}}}
--- # always spec.replicas is text instead of a whole number
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: "2", selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}}
--- # always spec.replicas is not a whole number
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: 4000000000, selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}}
--- # always limits.memory is not a quantity
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i, resources: {limits: {memory: 1GB}}}]}}}}
--- # always did you mean limits?
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i, resources: {limit: {memory: 1Gi}}}]}}}}
--- # always ports[0].name has a value
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i, ports: [{name: prometheus-metrics, containerPort: 1}]}]}}}}
--- # helm4 has [name="A"] twice
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i, env: [{name: A, value: hunter2}, {name: A, value: hunter2}]}]}}}}
--- # helm4 has an empty or unnamed item
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {imagePullSecrets: [null], containers: [{name: c, image: i}]}}}}
--- # never
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: 1.0, selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {volumes: [{name: v, secret: {secretName: s, defaultMode: 0644}}], containers: [{name: c, image: i, resources: {limits: {memory: 1Gi}}, env: null}]}}}}
--- # always spec.selector.version is a number
{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {selector: {version: 2}, ports: [{port: 80}]}}
--- # always metadata.name has a value
{apiVersion: v1, kind: Service, metadata: {name: a.b}, spec: {ports: [{port: 80}]}}
--- # never
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "system:A"}}
--- # never
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {teeth: 12, ratio: 1, port: http, note: null, made: "2026-01-31T12:00:00Z", extra: {any: [1, {a: b}]}}}
--- # never
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {port: 80, ratio: 0.50, axles: [{name: a}, {name: b}]}}
--- # always metadata.labels.a is a number
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a, labels: {a: 1}}, spec: {}}
--- # always spec.maker is a number instead of text
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {maker: 1.10}}
--- # always spec.marks.a is a boolean
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {marks: {a: no}}}
--- # always spec.metal should be one of [iron brass]
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {metal: hunter2}}
--- # always spec.maker should match
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {maker: hunter2}}
--- # always spec.teeth should be greater
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {teeth: 2}}
--- # always spec.teeth must be of type integer
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {teeth: 3.5}}
--- # always spec.made must be of type date-time
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {made: hunter2}}
--- # always spec.axles[0].name is required
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {axles: [{size: 1}]}}
--- # always spec.axles[1] repeats item 0
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {axles: [{name: a}, {name: a, size: 1}]}}
--- # always spec.sides[1] repeats item 0
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {sides: [hunter2, hunter2]}}
--- # always spec.sides[0] is empty
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {sides: [null]}}
--- # always did you mean teeth?
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {teath: 12}}
--- # helm4 spec.other is not a field
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {other: {}}}
--- # helm4 spec.maker has no value
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {maker: null}}
--- # helm4 spec.marks.a has no value
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {marks: {a: null}}}
--- # helm4 spec.extra has no value
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {extra: null}}
--- # helm4 spec.port has no value
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {port: null}}
--- # never
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {metal: null}}
--- # never
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {extra: {a: null}}}
--- # helm4 status.phase is a number
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {}, status: {phase: 1}}
--- # never
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {}, status: {phase: null}}
--- # never
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {loose: {a: b, c: d}}}
--- # never
{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {parts: [{a: b, c: d}]}}
