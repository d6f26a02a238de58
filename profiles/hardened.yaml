# A whole stack under RKE2's CIS profile, from the vendors' own charts: certificates,
# load balancers, storage, monitoring and rollouts.
#
#   bundler images profiles/hardened.yaml
#   bundler build profiles/hardened.yaml
#
# Longhorn needs iscsid and an NFS client on every node. hardened-el9.yaml brings
# them for RHEL 9 and its clones; on other systems, install them first.
apiVersion: bundler/v1
name: hardened
rke2:
  version: v1.34.3+rke2r1
  config:
    # Enforces the Pod Security level restricted, except in kube-system. An add-on
    # that needs more says so with podSecurity, for its own namespace alone.
    profile: cis

addons:
  - name: cert-manager
    repo: https://charts.jetstack.io
    chart: cert-manager
    version: v1.21.1
    namespace: cert-manager
    values:
      crds: {enabled: true}

  # Add your site's IPAddressPool and L2Advertisement as an add-on of manifests.
  - name: metallb
    repo: https://metallb.github.io/metallb
    chart: metallb
    version: 0.16.1
    namespace: metallb-system
    podSecurity: privileged # The speaker uses the host's network.
    values:
      frrk8s: {enabled: false} # Layer 2 mode needs no routing daemon.

  - name: longhorn
    repo: https://charts.longhorn.io
    chart: longhorn
    version: 1.12.1
    namespace: longhorn-system
    podSecurity: privileged # It attaches block devices to the host.
    values:
      defaultSettings: {upgradeChecker: false, allowCollectingLonghornUsageMetrics: false}

  - name: monitoring
    repo: https://prometheus-community.github.io/helm-charts
    chart: kube-prometheus-stack
    version: 88.5.3
    namespace: monitoring
    timeout: 15m
    values:
      # Only this part reads the host, so the rest can stay restricted.
      prometheus-node-exporter: {namespaceOverride: kube-system}
      # RKE2 serves the metrics of these four on loopback only.
      kubeControllerManager: {enabled: false}
      kubeEtcd: {enabled: false}
      kubeProxy: {enabled: false}
      kubeScheduler: {enabled: false}
      grafana:
        grafana.ini:
          analytics: {check_for_updates: false, check_for_plugin_updates: false, reporting_enabled: false}
          plugins: {preinstall_disabled: true}

  # For this chart, pass `--namespace cattle-system --service-account system-upgrade-controller`
  # to `bundler plans`. Its Jobs use the pull policy IfNotPresent, unlike those of
  # the controller's plain manifest.
  - name: system-upgrade-controller
    repo: https://charts.rancher.io
    chart: system-upgrade-controller
    version: 107.0.0
    namespace: cattle-system
    podSecurity: privileged # Its Jobs change the host.
