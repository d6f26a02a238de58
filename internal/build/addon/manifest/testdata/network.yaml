---
# provider: canal
apiVersion: helm.cattle.io/v1
kind: HelmChartConfig
metadata:
  name: rke2-canal
  namespace: kube-system
spec: {}
---
# provider: canal, mtu: 1400, autodetection: 'interface=eth.*,en.*', failurePolicy: abort
apiVersion: helm.cattle.io/v1
kind: HelmChartConfig
metadata:
  name: rke2-canal
  namespace: kube-system
spec:
  failurePolicy: abort
  valuesContent: |
    calico:
      ip6AutoDetectionMethod: "interface=eth.*,en.*"
      ipAutoDetectionMethod: "interface=eth.*,en.*"
      vethuMTU: 1400
    flannel:
      mtu: 1450
      regexIface: "eth.*|en.*"
---
# provider: canal, mtu: 1400, encapsulation: wireguard, podCIDR: [10.42.0.0/16, "fd00:42::/56"], serviceCIDR: [10.43.0.0/16, "fd00:43::/112"]
apiVersion: helm.cattle.io/v1
kind: HelmChartConfig
metadata:
  name: rke2-canal
  namespace: kube-system
spec:
  valuesContent: |
    calico:
      vethuMTU: 1400
    flannel:
      backend: wireguard
      mtu: 1480
---
# provider: canal, mtu: 1400, values: {flannel: {backend: host-gw}, calico: {vethuMTU: 1400, resources: null}}
apiVersion: helm.cattle.io/v1
kind: HelmChartConfig
metadata:
  name: rke2-canal
  namespace: kube-system
spec:
  valuesContent: |
    calico:
      resources: null
      vethuMTU: 1400
    flannel:
      backend: host-gw
---
# provider: calico, mtu: 1400, encapsulation: ipip, autodetection: kubernetes-internal-ip, reporting: false, tolerations: [{key: edge, value: 'yes', effect: NoExecute, tolerationSeconds: 0}]
apiVersion: helm.cattle.io/v1
kind: HelmChartConfig
metadata:
  name: rke2-calico
  namespace: kube-system
spec:
  valuesContent: |
    felixConfiguration:
      usageReportingEnabled: false
    installation:
      backend: IPIP
      calicoNetwork:
        bgp: Enabled
        mtu: 1400
        nodeAddressAutodetectionV4:
          kubernetes: NodeInternalIP
      controlPlaneTolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
          operator: Exists
        - effect: NoExecute
          key: node-role.kubernetes.io/etcd
          operator: Exists
        - effect: NoSchedule
          key: node.kubernetes.io/network-unavailable
          operator: Exists
        - effect: NoExecute
          key: edge
          tolerationSeconds: 0
          value: "yes"
---
# provider: calico, encapsulation: vxlan, autodetection: 'cidr=192.0.2.0/24,2001:db8::/32', podCIDR: [10.42.0.0/16, "fd00:42::/56"], serviceCIDR: [10.43.0.0/16, "fd00:43::/112"]
apiVersion: helm.cattle.io/v1
kind: HelmChartConfig
metadata:
  name: rke2-calico
  namespace: kube-system
spec:
  valuesContent: |
    installation:
      backend: VXLAN
      calicoNetwork:
        nodeAddressAutodetectionV4:
          cidrs:
            - "192.0.2.0/24"
        nodeAddressAutodetectionV6:
          cidrs:
            - "2001:db8::/32"
---
# provider: calico, autodetection: can-reach=192.0.2.1, podCIDR: [10.42.0.0/16, "fd00:42::/56"], serviceCIDR: [10.43.0.0/16, "fd00:43::/112"]
apiVersion: helm.cattle.io/v1
kind: HelmChartConfig
metadata:
  name: rke2-calico
  namespace: kube-system
spec:
  valuesContent: |
    installation:
      calicoNetwork:
        nodeAddressAutodetectionV4:
          canReach: "192.0.2.1"
---
# provider: calico, autodetection: skip-interface=eth0, values: {installation: {calicoNetwork: {ipPools: [{cidr: 10.42.0.0/16}]}}}
apiVersion: helm.cattle.io/v1
kind: HelmChartConfig
metadata:
  name: rke2-calico
  namespace: kube-system
spec:
  valuesContent: |
    installation:
      calicoNetwork:
        ipPools:
          - cidr: "10.42.0.0/16"
        nodeAddressAutodetectionV4:
          skipInterface: eth0
---
# provider: cilium, mtu: 1400, encapsulation: geneve, values: {operator: {replicas: 1}}, tolerations: [{key: edge, value: 'yes', effect: NoExecute, tolerationSeconds: 0}]
apiVersion: helm.cattle.io/v1
kind: HelmChartConfig
metadata:
  name: rke2-cilium
  namespace: kube-system
spec:
  valuesContent: |
    MTU: 1400
    operator:
      replicas: 1
      tolerations:
        - key: node-role.kubernetes.io/control-plane
          operator: Exists
        - key: node-role.kubernetes.io/master
          operator: Exists
        - key: node.kubernetes.io/not-ready
          operator: Exists
        - key: node.cloudprovider.kubernetes.io/uninitialized
          operator: Exists
        - key: node-role.kubernetes.io/etcd
          operator: Exists
        - key: node.cilium.io/agent-not-ready
          operator: Exists
        - effect: NoExecute
          key: edge
          tolerationSeconds: 0
          value: "yes"
    routingMode: tunnel
    tunnelProtocol: geneve
---
# provider: flannel, mtu: 1400, encapsulation: vxlan, autodetection: interface=eth1, tolerations: [{key: edge, value: 'yes', effect: NoExecute, tolerationSeconds: 0}]
apiVersion: helm.cattle.io/v1
kind: HelmChartConfig
metadata:
  name: rke2-flannel
  namespace: kube-system
spec:
  valuesContent: |
    flannel:
      args:
        - "--ip-masq"
        - "--kube-subnet-mgr"
        - "--iface-regex=eth1"
      backend: vxlan
      mtu: 1450
      tolerations:
        - effect: NoSchedule
          key: node.kubernetes.io/not-ready
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
        - effect: NoSchedule
          key: node.cloudprovider.kubernetes.io/uninitialized
          value: "true"
        - effect: NoExecute
          key: node-role.kubernetes.io/etcd
          operator: Exists
        - effect: NoExecute
          key: edge
          tolerationSeconds: 0
          value: "yes"
---
# provider: flannel, mtu: 1400, autodetection: can-reach=192.0.2.1, values: {flannel: {backend: wireguard}}, podCIDR: [10.42.0.0/16, "fd00:42::/56"], serviceCIDR: [10.43.0.0/16, "fd00:43::/112"]
apiVersion: helm.cattle.io/v1
kind: HelmChartConfig
metadata:
  name: rke2-flannel
  namespace: kube-system
spec:
  valuesContent: |
    flannel:
      args:
        - "--ip-masq"
        - "--kube-subnet-mgr"
        - "--iface-can-reach=192.0.2.1"
      backend: wireguard
      mtu: 1480
