package profile

import (
	"encoding/hex"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// readAddresses accepts at most one address of each family, and requires one for each family of the pod network.
func readAddresses(v value, node *inventory.Node, p *Profile, taken distinct) {
	for _, item := range v.Items() {
		address := nodeAddress(item)
		switch {
		case !address.IsValid():
			return
		case slices.ContainsFunc(node.Addresses(), func(other netip.Prefix) bool { return other.Addr().Is4() == address.Addr().Is4() }):
			item.Errorf("the node has an address of this family already; give one IPv4 address, one IPv6 address, or one of each")
			return
		case node.Address.IsValid():
			node.SecondAddress = address
		default:
			node.Address = address
		}
		taken.claim(item, "address", address.Addr().String())
		checkOutside(item, address.Addr(), p.Network)
	}
	if !node.Address.IsValid() || len(p.Network.PodCIDR) == 0 {
		return
	}
	if node.SecondAddress.IsValid() && node.Address.Addr().Is4() != p.Network.PodCIDR[0].Addr().Is4() {
		node.Address, node.SecondAddress = node.SecondAddress, node.Address
	}
}

func checkFamilies(v value, nodeIP rke2.Value, network Network) {
	pods := JoinCIDRs(network.PodCIDR)
	if family := (rke2.Config{"node-ip": nodeIP, "cluster-cidr": rke2.Scalar(pods)}).MissingFamily(); family != "" {
		v.Errorf("network.podCIDR is %s, and the node has no %s address, so RKE2 would not start; give one address for each pod network, as in [192.0.2.10/24, \"2001:db8::10/64\"]", pods, family)
	}
}

// mac accepts the notations of Linux, Windows, Cisco and macOS, and bare hex digits as on a barcode.
func mac(v value) string {
	if !v.IsSet() {
		return ""
	}
	groups := strings.FieldsFunc(v.Text(), func(r rune) bool { return strings.ContainsRune(":-. ", r) })
	for i, group := range groups {
		if len(groups) == 6 && len(group) == 1 {
			groups[i] = "0" + group
		}
	}
	bytes, err := hex.DecodeString(strings.Join(groups, ""))
	if err != nil || len(bytes) != 6 {
		v.Errorf("%.40q is not a MAC address such as 52:54:00:12:34:56", v.Text())
		return ""
	}
	if slices.Max(bytes) == 0 {
		v.Errorf("every machine's loopback interface has this address; give the node's own, or none")
	}
	return net.HardwareAddr(bytes).String()
}

// nodeAddress treats an address without a prefix length as /32 or /128.
func nodeAddress(v value) netip.Prefix {
	if !v.IsSet() {
		return netip.Prefix{}
	}
	prefix, err := netip.ParsePrefix(v.Text())
	if ip, bare := netip.ParseAddr(v.Text()); bare == nil {
		prefix, err = netip.PrefixFrom(ip, ip.BitLen()), nil
	}
	if ip := prefix.Addr(); ip.Is4In6() {
		prefix = netip.PrefixFrom(ip.Unmap(), prefix.Bits()-96)
	}
	switch ip := prefix.Addr(); {
	case err != nil || !prefix.IsValid():
		v.Errorf("%.60q is not an address such as 192.0.2.10/24, without leading zeros", v.Text())
	case !ip.IsGlobalUnicast():
		v.Errorf("other nodes cannot reach %s", ip)
	case prefix == prefix.Masked() && prefix.Bits() < ip.BitLen()-1:
		v.Errorf("%s is a network; give the node's own address in it", prefix)
	default:
		return prefix
	}
	return netip.Prefix{}
}

func gateway(v value, addresses []netip.Prefix) netip.Addr {
	if !v.IsSet() {
		return netip.Addr{}
	}
	router, err := netip.ParseAddr(v.Text())
	router = router.Unmap()
	var address netip.Prefix
	for _, own := range addresses {
		if !address.IsValid() || own.Addr().Is4() == router.Is4() {
			address = own
		}
	}
	switch {
	case err != nil || router.Zone() != "":
		v.Errorf("%.60q is not an address such as 192.0.2.1", v.Text())
	case !router.IsGlobalUnicast() && !router.IsLinkLocalUnicast():
		v.Errorf("no router can have the address %s; give the router's, or none", router)
	case address.IsValid() && router.Is4() != address.Addr().Is4():
		v.Errorf("%s and the node's address %s must both be IPv4, or both IPv6", router, address.Addr())
	case router == address.Addr():
		v.Errorf("this is the node's own address; give its router's, or none")
	case address.IsValid() && !address.IsSingleIP() && !address.Contains(router) && !router.IsLinkLocalUnicast():
		v.Errorf("%s is outside the node's network %s", router, address.Masked())
	}
	return router
}

func checkOutside(v value, ip netip.Addr, network Network) {
	for key, prefixes := range map[string][]netip.Prefix{"podCIDR": network.PodCIDR, "serviceCIDR": network.ServiceCIDR} {
		if i := slices.IndexFunc(prefixes, func(prefix netip.Prefix) bool { return prefix.Contains(ip) }); i >= 0 {
			v.Errorf("%s is inside network.%s %s, which the cluster routes itself; move one of them", ip, key, prefixes[i])
		}
	}
}
