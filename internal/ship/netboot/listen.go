package netboot

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
)

// Listen opens both sockets on the named interface alone. If web has no address, HTTP gets the interface's first.
func Listen(ctx context.Context, name string, web netip.AddrPort) (Sockets, error) {
	address, err := addressOn(name, web.Addr())
	if err != nil {
		return Sockets{}, failure.Input.Errorf("--interface: %w", err)
	}
	// A socket with the broadcast address gets a copy of each broadcast, and nothing else. So it cannot take a renewal
	// away from a DHCP server on this machine.
	config := net.ListenConfig{Control: bindTo(name)}
	dhcp, err := config.ListenPacket(ctx, "udp4", fmt.Sprintf("%s:%d", net.IPv4bcast, dhcpv4.ServerPort))
	if err != nil {
		return Sockets{}, explain(err, "UDP port 67 on "+name,
			"a DHCP server on this machine does not share it; give dnsmasq --bind-interfaces, or run netboot on another machine of this network")
	}
	web = netip.AddrPortFrom(address, web.Port())
	listener, err := config.Listen(ctx, "tcp4", web.String())
	if err != nil {
		return Sockets{}, errors.Join(explain(err, web.String(), "stop any other netboot, or choose another port with --listen"), dhcp.Close())
	}
	return Sockets{DHCP: dhcp, HTTP: listener}, nil
}

func explain(err error, what, ifInUse string) error {
	switch {
	case errors.Is(err, syscall.EACCES), errors.Is(err, syscall.EPERM):
		return failure.Input.Errorf("this user may not listen on %s; run netboot as root, or with the capabilities CAP_NET_BIND_SERVICE and CAP_NET_RAW", what)
	case errors.Is(err, syscall.EADDRINUSE):
		return failure.Network.Errorf("%s is in use: %s", what, ifInUse)
	}
	return failure.Network.Mark(err)
}

func addressOn(name string, wanted netip.Addr) (netip.Addr, error) {
	all, err := net.Interfaces()
	if err != nil {
		return netip.Addr{}, err
	}
	i := slices.IndexFunc(all, func(link net.Interface) bool { return link.Name == name })
	switch {
	case i < 0:
		return netip.Addr{}, fmt.Errorf("this machine has no interface %.40q; `ip -brief address` lists them", name)
	case all[i].Flags&net.FlagBroadcast == 0:
		return netip.Addr{}, fmt.Errorf("%s carries no broadcasts; name the Ethernet interface, VLAN or bridge on the machines' network", name)
	case all[i].Flags&net.FlagUp == 0:
		return netip.Addr{}, fmt.Errorf("%s is down; bring it up", name)
	}
	addresses, err := all[i].Addrs()
	if err != nil {
		return netip.Addr{}, err
	}
	var others []string
	for _, a := range addresses {
		prefix, err := netip.ParsePrefix(a.String())
		if err != nil || !prefix.Addr().Is4() {
			continue
		}
		// A link-local address is what an interface takes when it has no other, so it serves only if it is asked for.
		if prefix.Addr() == wanted || !wanted.IsValid() && !prefix.Addr().IsLinkLocalUnicast() {
			return prefix.Addr(), nil
		}
		others = append(others, prefix.Addr().String())
	}
	if wanted.IsValid() && len(others) > 0 {
		return netip.Addr{}, fmt.Errorf("%s does not have the address %s; give --listen %s", name, wanted, words.Either(others))
	}
	return netip.Addr{}, fmt.Errorf("%s has no IPv4 address; give it one that the machines can reach, or name its bridge or bond if it is part of one", name)
}
