# The smallest server: RKE2 from its tarball for amd64, with the images of its
# core and of canal, the default network. The bundle also serves agents.
#
#   bundler build profiles/server.yaml
#
# The first build writes server.lock beside this file. Keep it with the profile.
apiVersion: bundler/v1
name: server
rke2:
  version: v1.35.7+rke2r1 # or a channel such as stable, which the lock pins
