package firstboot

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/netplan"
)

const (
	portWait    = 30 * time.Second
	carrierWait = 10 * time.Second
	netClass    = "/sys/class/net/"

	// portFile holds the MAC of the port that was chosen for the node's address.
	portFile = "/etc/bundler/port"
)

// portsOf lists the physical wired interfaces, sorted by name.
func portsOf(disk *rootdir.Chroot) (ports []netplan.Port) {
	links, _ := disk.List(netClass)
	for _, link := range links {
		dir := netClass + link.Name() + "/"
		has := func(name string) bool {
			info, _ := disk.Lstat(dir + name)
			return info != nil
		}
		// A bond gives all its members one address.
		mac, err := net.ParseMAC(cmp.Or(disk.Text(dir+"bonding_slave/perm_hwaddr"), disk.Text(dir+"address")))
		if err == nil && len(mac) == 6 && has("device") && !has("wireless") && !has("phy80211") {
			_, rest, _ := strings.Cut("\n"+disk.Text(dir+"device/uevent"), "\nDRIVER=")
			driver, _, _ := strings.Cut(rest, "\n")
			ports = append(ports, netplan.Port{Name: link.Name(), MAC: mac.String(), Driver: driver})
		}
	}
	return ports
}

func (m *machine) ports() []netplan.Port { return portsOf(m.disk) }

// choosePort returns the MAC of the port for the node's address, or "" if there is none. listed is the inventory's.
func (m *machine) choosePort(ctx context.Context, listed string) (string, error) {
	present := func(mac string) bool {
		return slices.ContainsFunc(m.ports(), func(p netplan.Port) bool { return p.MAC == mac })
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
	linked := func(p netplan.Port) bool { return len(ports) == 1 || m.disk.Text(netClass+p.Name+"/carrier") == "1" }
	for _, p := range ports {
		if !linked(p) {
			m.try(ctx, "ip", "link", "set", "dev", p.Name, "up")
		}
	}
	m.await(ctx, carrierWait, "a link", func() bool { return slices.ContainsFunc(ports, linked) })
	switch i := slices.IndexFunc(ports, linked); {
	case len(ports) == 0:
		return listed, nil
	case i < 0:
		m.Warnf("no port has a link, so the node's address goes on %s for this boot", ports[0].Name)
		return ports[0].MAC, nil
	case len(ports) == 1 && listed == "":
		// The only port is not recorded, so that a boot with a replaced card does not wait for the old one.
		return ports[0].MAC, nil
	default:
		_, err := m.write(portFile, 0o644, ports[i].MAC+"\n")
		return ports[i].MAC, err
	}
}

// awaitPorts waits, at boot, until the ports of a network are there and have their final names.
func (m *machine) awaitPorts(ctx context.Context, network netplan.Network) {
	if !m.AtBoot {
		return
	}
	m.await(ctx, portWait, "the ports of the node's network", func() bool {
		bound, _ := network.Bind(m.ports(), "")
		return len(bound.Unmatched()) == 0
	})
	m.try(ctx, "udevadm", "settle", "--timeout=20")
}

// renamePorts has udev apply set-name, whose files have been written only after it named the ports.
func (m *machine) renamePorts(ctx context.Context, bound netplan.Network) {
	wanted := func(name string) bool {
		return slices.ContainsFunc(bound, func(d netplan.Device) bool { return d.SetName == name })
	}
	var devices []string
	for i, d := range bound {
		if d.SetName == "" || len(d.Ports) == 0 || d.Ports[0] == d.SetName {
			continue
		}
		name := d.Ports[0]
		m.try(ctx, "ip", "link", "set", "dev", name, "down")
		// Two ports can swap their names only by way of a third.
		if wanted(name) {
			name = fmt.Sprint("bundler", i+1)
			m.try(ctx, "ip", "link", "set", "dev", d.Ports[0], "name", name)
		}
		devices = append(devices, netClass+name)
	}
	if len(devices) > 0 {
		m.try(ctx, "udevadm", "control", "--reload")
		m.try(ctx, "udevadm", append([]string{"trigger", "--action=add"}, devices...)...)
		m.try(ctx, "udevadm", "settle", "--timeout=20")
	}
}
