package firstboot

import (
	"context"
	"slices"

	"github.com/bundler/bundler/internal/artifact/disksettings"
	"github.com/bundler/bundler/internal/spec/netplan"
)

// switchNetwork takes a running machine from one network to the next, whose files have been written. It deletes as few
// interfaces as it can, since the pod network's tunnel goes with the interface that carries it.
func (m *machine) switchNetwork(ctx context.Context, last, next netplan.Network) {
	if m.Network == disksettings.NetworkManager {
		m.switchNetworkManager(ctx, last, next)
		return
	}
	m.try(ctx, "networkctl", "reload")
	for _, d := range last {
		for _, port := range d.Ports {
			keeps := func(other netplan.Device) bool { return other.MTU != 0 && slices.Contains(other.Ports, port) }
			if d.MTU != 0 && !slices.ContainsFunc(next, keeps) && m.disk.Has(netClass+port) {
				m.try(ctx, "ip", "link", "set", "dev", port, "mtu", "1500")
			}
		}
	}
	// A reload neither deletes a virtual interface nor makes one again.
	if obsolete := last.Obsolete(next); len(obsolete) > 0 {
		m.deleteInterfaces(ctx, obsolete)
		m.try(ctx, "systemctl", "restart", "systemd-networkd.service")
	}
}

func (m *machine) switchNetworkManager(ctx context.Context, last, next netplan.Network) {
	// The reload comes first, so that an interface which NetworkManager makes again has the new settings.
	m.try(ctx, "nmcli", "general", "reload", "conf")
	m.try(ctx, "nmcli", "connection", "reload")
	m.deleteInterfaces(ctx, last.Obsolete(next))
	for _, d := range last.Reconnected(next) {
		up := []string{"--wait", "0", "connection", "up", "uuid", d.UUID()}
		if d.Kind != netplan.Ethernet {
			m.try(ctx, "nmcli", up...)
		}
		for _, port := range d.Ports {
			m.try(ctx, "nmcli", append(up, "ifname", port)...)
		}
	}
}

func (m *machine) deleteInterfaces(ctx context.Context, names []string) {
	if !m.Host.Live() {
		return
	}
	for _, name := range names {
		// The network manager may have deleted it already.
		if err := m.Host.Do(ctx, "ip", "link", "delete", "dev", name); err != nil && m.disk.Has(netClass+name) {
			m.Warnf("%v", err)
		}
	}
}
