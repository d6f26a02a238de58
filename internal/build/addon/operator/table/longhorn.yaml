name: Longhorn
source:
  repository: github.com/longhorn/longhorn
  version: v1.12.1 and v1.7.0
  files: [deploy/longhorn-images.txt]
operator: ["{operator.repository} ~ (^|/)longhornio/longhorn-manager$"]
rules:
  # Only longhornctl starts this one. It is the one image in Longhorn's own list that the chart does not name.
  - when: "{operator.version} is >=1.7"
    image: ["{operator.image~^(.*/)longhorn-manager[:@]}longhorn-cli:{operator.image~longhorn-manager:([^@]+)}"]
    optional: always
    remedy: give the operator's image the tag of its release
