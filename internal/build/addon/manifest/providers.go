package manifest

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/profile"
)

const (
	controlPlaneTaint  = "node-role.kubernetes.io/control-plane"
	etcdTaint          = "node-role.kubernetes.io/etcd"
	notReadyTaint      = "node.kubernetes.io/not-ready"
	uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"
)

const ethernetMTU = 1500

// flannelOverhead is what flannel subtracts from its MTU setting for each backend, in either address family.
var flannelOverhead = map[string]int{"vxlan": 50, "wireguard": 80}

// flannelBackend sets the values that canal and flannel share. It returns false if the backend cannot take the MTU.
func (m *mapping) flannelBackend() bool {
	if m.Encapsulation != "" {
		m.set("encapsulation", "flannel.backend", m.Encapsulation)
	}
	given, _ := m.given("flannel.backend").(string)
	overhead, known := flannelOverhead[cmp.Or(m.Encapsulation, given, "vxlan")]
	if m.MTU != 0 && known {
		m.set("mtu", "flannel.mtu", int64(m.MTU+overhead))
	}
	return m.MTU == 0 || known
}

// flannelPattern turns Calico's list of patterns into flannel's single one.
func flannelPattern(list string) string { return strings.ReplaceAll(list, ",", "|") }

func (m *mapping) canal() {
	// The result does not matter here, because in canal Calico sets the pod's MTU with any backend.
	m.flannelBackend()
	backend, _ := m.given("flannel.backend").(string)
	switch {
	case m.MTU != 0:
		m.set("mtu", "calico.vethuMTU", int64(m.MTU))
	case cmp.Or(m.Encapsulation, backend) == "wireguard" && m.given("calico.vethuMTU") == nil:
		// The chart's default suits VXLAN, and is too large for this tunnel.
		m.set("encapsulation", "calico.vethuMTU", int64(ethernetMTU-flannelOverhead["wireguard"]))
	}
	if method, pattern, _ := strings.Cut(m.Autodetection, "="); method == "interface" {
		m.set("autodetection", "flannel.regexIface", flannelPattern(pattern))
		if name, _ := m.given("flannel.iface").(string); name != "" {
			m.conflict("autodetection", "flannel.iface")
		}
		m.set("autodetection", "calico.ipAutoDetectionMethod", m.Autodetection)
		m.set("autodetection", "calico.ip6AutoDetectionMethod", m.Autodetection)
	}
}

func (m *mapping) flannel() {
	if !m.flannelBackend() {
		m.conflict("mtu", "flannel.backend")
	}
	pick := func(flag string) {
		m.set("autodetection", "flannel.args", []any{"--ip-masq", "--kube-subnet-mgr", flag})
	}
	switch method, argument, _ := strings.Cut(m.Autodetection, "="); method {
	case "interface":
		pick("--iface-regex=" + flannelPattern(argument))
	case "can-reach":
		pick("--iface-can-reach=" + argument)
	}
	m.tolerate("flannel.tolerations", []profile.Toleration{
		{Key: notReadyTaint, Effect: "NoSchedule"},
		{Key: controlPlaneTaint, Effect: "NoSchedule"},
		{Key: uninitializedTaint, Effect: "NoSchedule", Value: "true"},
		{Key: etcdTaint, Operator: "Exists", Effect: "NoExecute"},
	})
}

func (m *mapping) cilium() {
	if m.MTU != 0 {
		m.set("mtu", "MTU", int64(m.MTU))
	}
	if m.Encapsulation != "" {
		m.set("encapsulation", "routingMode", "tunnel")
		m.set("encapsulation", "tunnelProtocol", m.Encapsulation)
	}
	// The agent tolerates everything already.
	var defaults []profile.Toleration
	for _, key := range []string{controlPlaneTaint, "node-role.kubernetes.io/master", notReadyTaint, uninitializedTaint, etcdTaint, "node.cilium.io/agent-not-ready"} {
		defaults = append(defaults, profile.Toleration{Key: key, Operator: "Exists"})
	}
	m.tolerate("operator.tolerations", defaults)
}

const calicoNetwork = "installation.calicoNetwork."

func (m *mapping) calico() {
	if m.MTU != 0 {
		m.set("mtu", calicoNetwork+"mtu", int64(m.MTU))
	}
	m.calicoEncapsulation()
	m.calicoAutodetection()
	// The operator and calico-node tolerate everything already.
	m.tolerate("installation.controlPlaneTolerations", []profile.Toleration{
		{Key: controlPlaneTaint, Operator: "Exists", Effect: "NoSchedule"},
		{Key: etcdTaint, Operator: "Exists", Effect: "NoExecute"},
		{Key: "node.kubernetes.io/network-unavailable", Operator: "Exists", Effect: "NoSchedule"},
	})
	if m.fromSettings["installation"] != nil && m.given("installation.enabled") == false {
		m.refuse("network.values: with installation.enabled false, calico ignores mtu, encapsulation, autodetection and tolerations; remove it or them")
	}
	if m.Reporting != nil {
		m.set("reporting", "felixConfiguration.usageReportingEnabled", *m.Reporting)
	}
}

func (m *mapping) calicoEncapsulation() {
	if m.Encapsulation == "" {
		return
	}
	m.set("encapsulation", "installation.backend", strings.ToUpper(m.Encapsulation))
	if pools, _ := m.given(calicoNetwork + "ipPools").([]any); len(pools) > 0 {
		m.conflict("encapsulation", calicoNetwork+"ipPools")
	}
	if m.Encapsulation != "ipip" {
		return
	}
	// IPIP needs BGP to distribute its routes.
	m.set("encapsulation", calicoNetwork+"bgp", "Enabled")
	if slices.ContainsFunc(m.PodCIDR, func(pods netip.Prefix) bool { return pods.Addr().Is6() }) {
		m.refuse("network.encapsulation: ipip cannot carry the IPv6 network in network.podCIDR; choose vxlan")
	}
}

func (m *mapping) calicoAutodetection() {
	if m.Autodetection == "" {
		return
	}
	used := false
	for _, pods := range m.PodCIDR {
		path := calicoNetwork + "nodeAddressAutodetectionV6"
		if pods.Addr().Is4() {
			path = calicoNetwork + "nodeAddressAutodetectionV4"
		}
		if method := calicoMethod(m.Autodetection, pods.Addr().Is4()); method != nil {
			m.set("autodetection", path, method)
			used = true
		}
	}
	if !used {
		m.refuse("network.autodetection: %s is not of the address family of network.podCIDR; give an address that is", m.Autodetection)
	}
}

// calicoMethod returns nil if the method names only addresses of the other family.
func calicoMethod(text string, ipv4 bool) profile.Values {
	switch method, argument, _ := strings.Cut(text, "="); method {
	case "kubernetes-internal-ip":
		return profile.Values{"kubernetes": "NodeInternalIP"}
	case "interface":
		return profile.Values{"interface": argument}
	case "skip-interface":
		return profile.Values{"skipInterface": argument}
	case "can-reach":
		if address, err := netip.ParseAddr(argument); err == nil && address.Is4() != ipv4 {
			return nil
		}
		return profile.Values{"canReach": argument}
	case "cidr":
		var networks []any
		for network := range strings.SplitSeq(argument, ",") {
			if strings.Contains(network, ":") != ipv4 {
				networks = append(networks, network)
			}
		}
		if networks == nil {
			return nil
		}
		return profile.Values{"cidrs": networks}
	}
	return profile.Values{"firstFound": true}
}
