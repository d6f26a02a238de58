name: Rook
source:
  repository: github.com/rook/rook
  version: v1.20.6
  files: [pkg/operator/ceph/object/cosi/controller.go, pkg/operator/ceph/object/cosi/spec.go]
operator: ["{operator.repository} ~ (^|/)rook/ceph$"]
rules:
  - kinds: [ceph.rook.io/CephCOSIDriver]
    when: "{spec.deploymentStrategy} ~ ^(Auto|Always)$"
    image: ["{spec.image}", "quay.io/ceph/cosi:{default.cosi}"]
    field: spec.image
  - kinds: [ceph.rook.io/CephCOSIDriver]
    when: "{spec.deploymentStrategy} ~ ^(Auto|Always)$"
    image: ["{spec.objectProvisionerImage}", "gcr.io/k8s-staging-sig-storage/objectstorage-sidecar:{default.sidecar}"]
    field: spec.objectProvisionerImage
  # Rook's own list has both, so that the driver can be turned on at the site.
  - when: "{default.cosi} ~ ^v"
    image: ["quay.io/ceph/cosi:{default.cosi}"]
    optional: always
    remedy: give the operator's image the tag of its release
  - when: "{default.sidecar} ~ ^v"
    image: ["gcr.io/k8s-staging-sig-storage/objectstorage-sidecar:{default.sidecar}"]
    optional: always
    remedy: give the operator's image the tag of its release
defaults:
  cosi:
    v0.1.2: &before [1.18.0, 1.18.1, 1.18.2, 1.18.3, 1.18.4, 1.18.5, 1.18.6, 1.18.7, 1.18.8, 1.18.9, 1.18.10, 1.18.11,
      1.19.0, 1.19.1, 1.19.2, 1.19.3]
    v0.1.4: &after [1.19.4, 1.19.5, 1.19.6, 1.19.7, 1.19.8, 1.19.9, 1.19.10, 1.20.0, 1.20.1, 1.20.2, 1.20.3, 1.20.4, 1.20.5,
      1.20.6]
  sidecar:
    v20240513-v0.1.0-35-gefb3255: *before
    v0.2.2: *after
