# A disk that boots into an RKE2 server, on Debian 12:
#
#   scripts/base.sh dist/base/debian-amd64.tar    # or, in a checkout: make base
#   bundler build profiles/disk.yaml --format raw
#   bundler flash dist/disk/disk-amd64.raw /dev/sdX --password-file password
#
# The node takes its address from DHCP, and root logs in on its console with that password. For SSH, add a user.
apiVersion: bundler/v1
name: disk
extends: server.yaml
os:
  base: ../dist/base/debian-{{arch}}.tar
  login: password
  # users:
  #   - {name: ops, sudo: true, sshKeys: ["ssh-ed25519 AAAA... you@example.com"]}
