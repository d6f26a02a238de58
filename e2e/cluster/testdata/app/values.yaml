image: registry.example.com/app:1
# Deployment or StatefulSet.
kind: Deployment
replicas: 1
# The node that runs it; any, if empty.
node: ""
# Variables of its container.
env: {}
# Makes the container exit at once.
crash: false
# Runs the container with every privilege.
privileged: false
# Adds a second Deployment.
worker: false
# Adds an Ingress for this host, which Helm applies last.
host: ""
# Adds a ConfigMap that the chart testdata/webhook must admit.
checked: false
# Adds hooks: one that only an install runs, one that keeps an upgrade waiting, and a Job of this image before an uninstall.
installHook: false
endlessHook: false
deleteHookImage: ""
