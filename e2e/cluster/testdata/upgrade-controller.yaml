# The stand-in for system-upgrade-controller. Its service account, which the Plans' Jobs use too,
# has no right that the real one's lacks, and lacks none on Nodes, pods, workloads and Plans.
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
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: system-upgrade}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: system-upgrade, namespace: system-upgrade}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: system-upgrade}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, update, patch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, delete]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [apps], resources: [daemonsets, replicasets, statefulsets], verbs: [get, list]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch]}
  - {apiGroups: [upgrade.cattle.io], resources: [plans, plans/status], verbs: [get, list, watch, create, update, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: system-upgrade}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: system-upgrade}
subjects: [{kind: ServiceAccount, name: system-upgrade, namespace: system-upgrade}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: jobs, namespace: system-upgrade}
rules: [{apiGroups: [batch], resources: [jobs], verbs: [create, delete]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: jobs, namespace: system-upgrade}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: jobs}
subjects: [{kind: ServiceAccount, name: system-upgrade, namespace: system-upgrade}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: system-upgrade-controller, namespace: system-upgrade}
spec:
  selector: {matchLabels: {upgrade.cattle.io/controller: system-upgrade-controller}}
  template:
    metadata: {labels: {upgrade.cattle.io/controller: system-upgrade-controller}}
    spec:
      serviceAccountName: system-upgrade
      nodeSelector: {node-role.kubernetes.io/control-plane: "true"}
      containers:
        - name: controller
          image: standin.example.com/upgrade-controller:1
          env: [{name: SYSTEM_UPGRADE_JOB_KUBECTL_IMAGE, value: "standin.example.com/kubectl:1"}]
