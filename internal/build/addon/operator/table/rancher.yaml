name: Rancher
source:
  repository: github.com/rancher/rancher
  version: v2.15.0
  files: [pkg/settings/setting.go, pkg/image/origins.go, package/Dockerfile, chart/templates/deployment.yaml]
operator:
  - "{operator.repository} ~ (^|/)rancher$"
  - "{env.CATTLE_PEER_SERVICE}"
let:
  registry:
    - "{env.CATTLE_SYSTEM_DEFAULT_REGISTRY|noSlash}"
    - "{env.CATTLE_BASE_REGISTRY|noSlash}"
    - "{operator.registry} == docker.io => docker.io"
    # A build that is published elsewhere may have CATTLE_BASE_REGISTRY set in its image.
    - "*"
  agent: ["{registry}/rancher/rancher-agent:v{operator.version}"]
rules:
  # Rancher installs these from charts that are inside its own image, and runs Helm in rancher/shell.
  - for: [{name: shell}, {name: rancher-webhook}, {name: fleet}, {name: fleet-agent}]
    image: ["{registry}/rancher/<name>:*"]
    pullPolicy: [IfNotPresent]
    list:
      # The lists of RKE2 and K3s have images under rancher/ too.
      has: ["{registry}/rancher/rancher*", "{registry}/rancher/shell:*", "{registry}/rancher/fleet*"]
      release: ["{agent}"]
    because: is known only to its system charts, which need further images too
    remedy: >-
      put the rancher-images.txt of this release in images.lists, with the chart's systemDefaultRegistry, if that is
      set, in front of each name
  # Only the clusters that Rancher manages run the agent.
  - when: "!{registry} == *"
    image: ["{agent}"]
    optional: always
    remedy: put the rancher-images.txt of this release in images.lists
