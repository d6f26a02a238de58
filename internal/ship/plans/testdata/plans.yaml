apiVersion: upgrade.cattle.io/v1
kind: Plan
metadata:
  name: bundler-stage
  namespace: system-upgrade
spec:
  concurrency: 4
  jobActiveDeadlineSecs: 0
  nodeSelector:
    matchExpressions:
      - key: kubernetes.io/os
        operator: In
        values:
          - linux
  serviceAccountName: system-upgrade
  tolerations:
    - operator: Exists
  upgrade:
    args:
      - stage
      - "--key=env://BUNDLER_TRUSTED_1"
      - "--key=env://BUNDLER_TRUSTED_2"
    envs:
      - name: BUNDLER_TRUSTED_1
        value: |
          -----BEGIN PUBLIC KEY-----
          first
          -----END PUBLIC KEY-----
      - name: BUNDLER_TRUSTED_2
        value: |
          -----BEGIN PUBLIC KEY-----
          second
          -----END PUBLIC KEY-----
    image: registry.example.com/edge-rollout@sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855
  version: v1.34.3-rke2r1-d33fdb832e5a
---
apiVersion: upgrade.cattle.io/v1
kind: Plan
metadata:
  name: bundler-servers
  namespace: system-upgrade
spec:
  concurrency: 1
  jobActiveDeadlineSecs: 0
  nodeSelector:
    matchExpressions:
      - key: kubernetes.io/os
        operator: In
        values:
          - linux
      - key: node-role.kubernetes.io/control-plane
        operator: Exists
  prepare:
    args:
      - wait
      - server
      - "--id=v1.34.3-rke2r1-d33fdb832e5a"
    image: registry.example.com/edge-rollout@sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855
  serviceAccountName: system-upgrade
  tolerations:
    - operator: Exists
  upgrade:
    args:
      - activate
      - "--id=v1.34.3-rke2r1-d33fdb832e5a"
      - "--wait=30m0s"
    image: registry.example.com/edge-rollout@sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855
  version: v1.34.3-rke2r1-d33fdb832e5a
---
apiVersion: upgrade.cattle.io/v1
kind: Plan
metadata:
  name: bundler-agents
  namespace: system-upgrade
spec:
  concurrency: 1
  jobActiveDeadlineSecs: 0
  nodeSelector:
    matchExpressions:
      - key: kubernetes.io/os
        operator: In
        values:
          - linux
      - key: node-role.kubernetes.io/control-plane
        operator: DoesNotExist
      - key: node-role.kubernetes.io/etcd
        operator: DoesNotExist
  prepare:
    args:
      - wait
      - agent
      - "--id=v1.34.3-rke2r1-d33fdb832e5a"
    image: registry.example.com/edge-rollout@sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855
  serviceAccountName: system-upgrade
  tolerations:
    - operator: Exists
  upgrade:
    args:
      - activate
      - "--id=v1.34.3-rke2r1-d33fdb832e5a"
      - "--wait=30m0s"
      - "--drain"
    image: registry.example.com/edge-rollout@sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855
  version: v1.34.3-rke2r1-d33fdb832e5a
