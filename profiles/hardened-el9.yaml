# The stack of hardened.yaml on RHEL 9 and its clones, with the host packages that
# Longhorn needs. el9-rpm.yaml names the repositories.
#
#   bundler build profiles/hardened-el9.yaml
apiVersion: bundler/v1
name: hardened-el9
extends: [el9-rpm.yaml, hardened.yaml]
rpm:
  packages: [iscsi-initiator-utils, nfs-utils]
