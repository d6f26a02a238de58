# One bundle for three sites. Each has three servers behind a floating address,
# which kube-vip moves to another server when the one that holds it fails.
#
#   bundler build profiles/fleet.yaml
#
# That writes the bundle, and dist/fleet/sites/NAME.site for each file in sites/.
apiVersion: bundler/v1
name: fleet
rke2:
  version: v1.34.3+rke2r1
sites: [sites/]

addons:
  # Each site gives config.address. Without it, the chart does not render.
  - name: kube-vip
    repo: https://kube-vip.github.io/helm-charts
    chart: kube-vip
    version: 0.9.9
    namespace: kube-system
    bootstrap: true # The other nodes join at the floating address, so it must come first.
    values:
      env:
        cp_enable: "true"
        vip_leaderelection: "true"
        svc_enable: "false" # Services of type LoadBalancer are left to another add-on.
        lb_enable: "false" # The server that holds the address answers, which needs no IPVS.
        # Each pod asks its own server, so that it can take over while another is down.
        KUBERNETES_SERVICE_HOST: 127.0.0.1
        KUBERNETES_SERVICE_PORT: "6443"
      envValueFrom:
        vip_nodename: {fieldRef: {fieldPath: spec.nodeName}}
      nodeSelector: {node-role.kubernetes.io/control-plane: "true"}
      tolerations: [{operator: Exists}]
      priorityClassName: system-node-critical
