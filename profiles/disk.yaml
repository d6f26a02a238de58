# A disk that boots into an RKE2 server, on Debian 12:
#
#   scripts/base.sh dist/base/debian-amd64.tar    # or, in a checkout: make base
#   bundler build profiles/disk.yaml --format raw
#
# The node takes its address from DHCP. Nobody can log in until you add a user.
apiVersion: bundler/v1
name: disk
extends: server.yaml
os:
  base: ../dist/base/debian-{{arch}}.tar
  # users:
  #   - {name: ops, sudo: true, sshKeys: ["ssh-ed25519 AAAA... you@example.com"]}
