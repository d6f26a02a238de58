package firstboot

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/store"

	"github.com/bundler/bundler/internal/artifact/disksettings"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	portWait    = 30 * time.Second
	carrierWait = 10 * time.Second
	netClass    = "/sys/class/net/"

	// portFile holds the MAC of the port that was chosen for the node's address.
	portFile = "/etc/bundler/port"
	// These are under /run, so that no setting outlives the root that it came from.
	networkdFile = "/run/systemd/network/10-bundler-node.network"
	keyFile      = "/run/NetworkManager/system-connections/bundler-node.nmconnection"
)

type port struct{ name, mac string }

// ports lists the physical wired interfaces, sorted by name.
func (m *machine) ports() (ports []port) {
	links, _ := m.disk.List(netClass)
	for _, link := range links {
		has := func(name string) bool {
			info, _ := m.disk.Lstat(netClass + link.Name() + "/" + name)
			return info != nil
		}
		mac, err := net.ParseMAC(m.disk.Text(netClass + link.Name() + "/address"))
		if err == nil && len(mac) == 6 && has("device") && !has("wireless") && !has("phy80211") {
			ports = append(ports, port{link.Name(), mac.String()})
		}
	}
	return ports
}

// choosePort returns the MAC of the port for the node's address, or "" if there is none. listed is the inventory's.
func (m *machine) choosePort(ctx context.Context, listed string) (string, error) {
	present := func(mac string) bool {
		return slices.ContainsFunc(m.ports(), func(p port) bool { return p.mac == mac })
	}
	chosen := m.disk.Text(portFile)
	m.await(ctx, portWait, "the node's network port", func() bool {
		return present(listed) || present(chosen) || listed+chosen == "" && len(m.ports()) > 0
	})
	switch {
	case present(listed), len(m.ports()) == 0:
		return listed, nil
	case present(chosen):
		return chosen, nil
	case listed != "":
		m.Warnf("no wired port has this node's MAC, %s, so its address goes on another; correct cluster.nodes", listed)
	}
	// Wait for the other ports to appear and be renamed, since udev cannot rename an interface that is up.
	m.try(ctx, "udevadm", "settle", "--timeout=20")
	ports := m.ports()
	linked := func(p port) bool { return len(ports) == 1 || m.disk.Text(netClass+p.name+"/carrier") == "1" }
	for _, p := range ports {
		if !linked(p) {
			m.try(ctx, "ip", "link", "set", "dev", p.name, "up")
		}
	}
	m.await(ctx, carrierWait, "a link", func() bool { return slices.ContainsFunc(ports, linked) })
	switch i := slices.IndexFunc(ports, linked); {
	case len(ports) == 0:
		return listed, nil
	case i < 0:
		m.Warnf("no port has a link, so the node's address goes on %s for this boot", ports[0].name)
		return ports[0].mac, nil
	case len(ports) == 1 && listed == "":
		// The only port is not recorded, so that a boot with a replaced card does not wait for the old one.
		return ports[0].mac, nil
	default:
		_, err := m.write(portFile, 0o644, ports[i].mac+"\n")
		return ports[i].mac, err
	}
}

// setAddress configures the node's static address, if it has one. Every other wired port uses DHCP.
func (m *machine) setAddress(ctx context.Context, id inventory.Identity) error {
	file, mode, render := networkdFile, layout.Mode(0o644), networkdSettings
	if m.Network == disksettings.NetworkManager {
		// NetworkManager ignores a connection file that others can read.
		file, mode, render = keyFile, 0o600, keyFileSettings
	}
	var mac string
	var err error
	if id.Address.IsValid() {
		if mac, err = m.choosePort(ctx, id.MAC); err != nil {
			return err
		}
		if mac == "" {
			m.Warnf("this machine has no wired port for its address, %s; check that the base has the card's driver and firmware", id.Address)
		}
	}
	changed := m.disk.Text(file) != ""
	if mac == "" {
		err = m.disk.Remove(file)
	} else {
		changed, err = m.write(file, mode, render(id, mac))
	}
	if err != nil || !changed || m.AtBoot {
		return err
	}
	if m.Network == disksettings.Networkd {
		m.try(ctx, "networkctl", "reload")
		return nil
	}
	m.try(ctx, "nmcli", "connection", "reload")
	if mac != "" {
		m.try(ctx, "nmcli", "--wait", "0", "connection", "up", "bundler-node")
	}
	return nil
}

// networkdSettings sets the address even if there is no link, since RKE2 binds to it.
func networkdSettings(id inventory.Identity, mac string) string {
	text := fmt.Sprintf("[Match]\nMACAddress=%s\nType=ether\n\n[Link]\nRequiredForOnline=routable\n\n[Network]\n", mac)
	for _, address := range id.Addresses() {
		text += fmt.Sprintf("Address=%s\n", address)
	}
	text += "ConfigureWithoutCarrier=yes\n"
	if id.Gateway.IsValid() {
		text += fmt.Sprintf("\n[Route]\nGateway=%s\nGatewayOnLink=yes\n", id.Gateway.WithZone(""))
	}
	return text
}

func keyFileSettings(id inventory.Identity, mac string) string {
	text := fmt.Sprintf("[connection]\nid=bundler-node\nuuid=c3a95b07-2e64-4d8f-b1c0-57e8f9d36a12\ntype=ethernet\nautoconnect-priority=100\n\n"+
		"[ethernet]\nmac-address=%s\n", mac)
	switch {
	case id.SecondAddress.IsValid():
	case id.Address.Addr().Is6():
		text += "\n[ipv4]\nmethod=disabled\n"
	default:
		text += "\n[ipv6]\nmethod=auto\n"
	}
	for _, address := range id.Addresses() {
		family := "ipv4"
		if address.Addr().Is6() {
			family = "ipv6"
		}
		text += fmt.Sprintf("\n[%s]\nmethod=manual\naddress1=%s\n", family, address)
		if id.Gateway.IsValid() && id.Gateway.Is4() == address.Addr().Is4() {
			text += "gateway=" + id.Gateway.WithZone("").String() + "\n"
		}
	}
	return text
}

const (
	hostnameFile = "/etc/hostname"
	maxHostname  = 64
)

// setName sets the host name, and makes it and the other nodes' names resolve with no DNS.
func (m *machine) setName(id inventory.Identity) error {
	name := cmp.Or(id.Name, m.Host.Hostname())
	if name == "" {
		machineID := m.disk.Text("/etc/machine-id")
		if len(machineID) != 32 {
			return failure.Input.Errorf("this node has no name, and no machine ID to make one from, so RKE2 is not started; %s", remedy)
		}
		// The machine ID is hashed because it must not be exposed on the network.
		name = "node-" + store.BlobOf([]byte("bundler host name " + machineID)).Digest.Hex()[:12]
	}
	short := name
	if len(name) > maxHostname {
		short, _, _ = strings.Cut(name, ".")
	}
	if short != m.Host.Hostname() {
		if _, err := m.write(hostnameFile, 0o644, short+"\n"); err != nil {
			return err
		}
	}
	if m.Host.Live() {
		if err := os.WriteFile("/proc/sys/kernel/hostname", []byte(short), 0); err != nil {
			return fmt.Errorf("setting the host name: %w", err)
		}
	}

	lines := m.Hosts
	if !id.Address.IsValid() {
		lines += "127.0.1.1 " + name + "\n"
	}
	for _, node := range m.Bundle.Cluster.Nodes {
		for _, address := range node.Addresses() {
			lines += address.Addr().String() + " " + node.Name + "\n"
		}
	}
	old, err := m.disk.ReadFile(bootspec.HostsFile)
	if err != nil && !rootdir.Absent(err) {
		return err
	}
	before, rest, _ := strings.Cut(string(old), bootspec.HostsBegin)
	_, after, whole := strings.Cut(rest, bootspec.HostsEnd)
	if !whole {
		before, after = "", strings.ReplaceAll(string(old), bootspec.HostsBegin, "")
	}
	_, err = m.write(bootspec.HostsFile, 0o644, before+bootspec.HostsBegin+lines+bootspec.HostsEnd+after)
	return err
}
