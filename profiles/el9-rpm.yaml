# A hardened server for RHEL 9 and its clones: RKE2 from Rancher's signed RPMs,
# under the CIS profile, with the CNI reference plugins.
#
#   bundler build profiles/el9-rpm.yaml
apiVersion: bundler/v1
name: el9-rpm
arch: amd64

rke2:
  version: v1.34.3+rke2r1
  # rke2-server, rke2-agent and rke2-common at exactly 1.34.3~rke2r1, and rke2-selinux.
  install: rpm
  config:
    # Brings the etcd user and the kernel settings without which RKE2 refuses to start.
    profile: cis
    selinux: true

rpm:
  os: el9
  # RKE2 needs iptables and container-selinux, which Rancher's repositories lack.
  # These are Rocky Linux's; name those of your nodes' own distribution and minor release.
  repos:
    - name: baseos
      url: https://dl.rockylinux.org/pub/rocky/9/BaseOS/$basearch/os
      key: https://dl.rockylinux.org/pub/rocky/RPM-GPG-KEY-Rocky-9
      fingerprint: 21CB256AE16FC54C6E652949702D426D350D275D
    - name: appstream
      url: https://dl.rockylinux.org/pub/rocky/9/AppStream/$basearch/os
      key: https://dl.rockylinux.org/pub/rocky/RPM-GPG-KEY-Rocky-9
      fingerprint: 21CB256AE16FC54C6E652949702D426D350D275D
  # Without a list of what the nodes have, the bundle holds every dependency down to glibc.
  # docs/reference/profile.md gives the rpm command that writes one.
  # installed: host-packages.txt
  # Rancher's key is pinned by fingerprint. For a mirror that signs again, name its key:
  # rke2Key: keys/mirror.asc

cniPlugins:
  version: 1.7.1 # in /opt/cni/1.7.1, which /opt/cni/bin links to
  keep: [1.6.2] # beside it, to switch back to
