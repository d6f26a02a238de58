name: the Knative operator
source:
  repository: github.com/knative/operator
  version: v0.50.0
  files: [pkg/reconciler/common/images.go, pkg/apis/operator/base/common.go, cmd/operator/kodata]
operator: ["{operator.repository} ~ knative.dev/operator/cmd/operator$"]
rules:
  - kinds: [operator.knative.dev/<kind>]
    for: [{kind: KnativeServing, part: serving}, {kind: KnativeEventing, part: eventing}]
    image:
      - '{spec.registry.default~^([^$]*/)}*'
      - "gcr.io/knative-releases/knative.dev/<part>/*"
    ignores: [spec.registry.default]
    because: is each image of the manifests that are inside the operator's image
