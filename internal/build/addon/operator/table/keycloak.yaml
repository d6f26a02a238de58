name: the Keycloak operator
source:
  repository: github.com/keycloak/keycloak
  version: 091ec956bb27ecbf692f0bbe4a14d570d6f44b3c
  files: [operator/src/main/java/org/keycloak/operator/Config.java]
operator: ["{operator.repository} ~ keycloak-operator$"]
rules:
  # The default policy is as Keycloak's users report it, at github.com/keycloak/keycloak/issues/34829.
  - kinds: [k8s.keycloak.org/Keycloak]
    each: spec.unsupported.podTemplate.spec.containers
    when: "{item.name} ~ ^(keycloak)?$"
    image: ["{spec.image}", "{env.KC_OPERATOR_KEYCLOAK_IMAGE}", "{env.RELATED_IMAGE_KEYCLOAK}", "*keycloak:*"]
    pullPolicy: ["{item.imagePullPolicy}", "{env.KC_OPERATOR_KEYCLOAK_IMAGE_PULL_POLICY}", Always]
    remedy: set spec.image
