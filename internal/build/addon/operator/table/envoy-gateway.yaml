name: Envoy Gateway
source:
  repository: github.com/envoyproxy/gateway
  version: v1.9.0
  files: [api/v1alpha1/shared_types.go, internal/infrastructure/kubernetes/proxy/resource.go]
operator: ["{operator.repository} ~ envoyproxy[/-]gateway$", "{env.ENVOY_GATEWAY_NAMESPACE}"]
config: envoy-gateway.yaml
lookup:
  class: {kind: [gateway.networking.k8s.io/GatewayClass], name: ["{spec.gatewayClassName}"]}
  own:
    kind: [gateway.envoyproxy.io/EnvoyProxy]
    namespace: ["{namespace}"]
    name: ["{spec.infrastructure.parametersRef.name}"]
  shared:
    kind: [gateway.envoyproxy.io/EnvoyProxy]
    namespace: ["{class.spec.parametersRef.namespace}"]
    name: ["{class.spec.parametersRef.name}"]
let:
  chosen:
    - "{<at>.provider.kubernetes.envoyDeployment.container.imageRepository}:{default.envoy}"
    - "{<at>.provider.kubernetes.envoyDeployment.container.image}"
    - "{<at>.provider.kubernetes.envoyDaemonSet.container.imageRepository}:{default.envoy}"
    - "{<at>.provider.kubernetes.envoyDaemonSet.container.image}"
  standard:
    - "{config.envoyProxy.provider.kubernetes.envoyDeployment.container.image}"
    - "docker.io/envoyproxy/envoy:{default.envoy}"
rules:
  - kinds: [gateway.networking.k8s.io/Gateway]
    for:
      - {at: own.spec, if: "{own}"}
      - {at: shared.spec, if: "!{own}"}
    when: "<if> && {class.spec.controllerName} == gateway.envoyproxy.io/gatewayclass-controller"
    image: ["{chosen}", "{standard}"]
    pullPolicy: [IfNotPresent]
    remedy: give its class an EnvoyProxy that sets provider.kubernetes.envoyDeployment.container.image
  - kinds: [gateway.envoyproxy.io/EnvoyProxy]
    for: [{at: spec}]
    image: ["{chosen}"]
    pullPolicy: [IfNotPresent]
    remedy: set the container's image in place of its imageRepository
  # Gateways are often created later, at the site.
  - image: ["{standard}"]
    optional: always
    pullPolicy: [IfNotPresent]
    remedy: set the image in an EnvoyProxy
defaults:
  envoy:
    distroless-v1.33.0: [1.3.0, 1.3.1]
    distroless-v1.33.1: [1.3.2]
    distroless-v1.33.3: [1.3.3]
    distroless-v1.34.1: [1.4.0, 1.4.1, 1.4.2]
    distroless-v1.34.4: [1.4.3]
    distroless-v1.34.7: [1.4.4]
    distroless-v1.34.10: [1.4.5, 1.4.6]
    distroless-v1.35.0: [1.5.0]
    distroless-v1.35.3: [1.5.1, 1.5.2, 1.5.3]
    distroless-v1.35.6: [1.5.4, 1.5.5]
    distroless-v1.35.7: [1.5.6]
    distroless-v1.35.8: [1.5.7, 1.5.8, 1.5.9]
    distroless-v1.36.2: [1.6.0]
    distroless-v1.36.3: [1.6.1, 1.6.2]
    distroless-v1.36.4: [1.6.3, 1.6.4]
    distroless-v1.36.5: [1.6.5]
    distroless-v1.36.6: [1.6.6, 1.6.7]
    distroless-v1.37.0: [1.7.0]
    distroless-v1.37.1: [1.7.1]
    distroless-v1.37.2: [1.7.2, 1.7.3]
    distroless-v1.37.3: [1.7.4]
    distroless-v1.37.5: [1.7.5]
    distroless-v1.38.0: [1.8.0]
    distroless-v1.38.1: [1.8.1]
    distroless-v1.38.3: [1.8.2, 1.8.3]
    distroless-v1.39.0: [1.9.0]
