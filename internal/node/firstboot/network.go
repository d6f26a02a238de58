package firstboot

import (
	"context"
	"encoding/json"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/disksettings"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/netplan"
	"github.com/bundler/bundler/pkg/layout"
)

// appliedFile records the network that runs. Like the manager's files, it lasts for one boot.
const appliedFile = "/run/bundler/network.json"

// applied is a network as the inventory has it, and as it is on this machine's ports.
type applied struct {
	Wanted netplan.Network `json:"wanted"`
	Bound  netplan.Network `json:"bound"`
}

func readApplied(disk *rootdir.Chroot) (a applied) {
	if json.Unmarshal([]byte(disk.Text(appliedFile)), &a) != nil {
		return applied{}
	}
	return a
}

// CheckNetwork refuses a change to a network that would cut this machine off, since it has none of the ports.
func CheckNetwork(id inventory.Identity, h *host.Host) error {
	last := readApplied(h.Chroot())
	if len(id.Network) == 0 || reflect.DeepEqual(id.Network, last.Wanted) {
		return nil
	}
	ports := portsOf(h.Chroot())
	// A name that set-name has given lasts only until the reboot, so the new network cannot find a port by it.
	unnamed := slices.Clone(ports)
	for i, p := range unnamed {
		if slices.ContainsFunc(last.Bound, func(d netplan.Device) bool { return d.SetName == p.Name }) {
			unnamed[i].Name = ""
		}
	}
	bound, _ := id.Network.Bind(unnamed, id.MAC)
	d := bound.Stranded()
	if d == nil {
		return nil
	}
	remedy := "correct its match, or set optional: true on it"
	if !slices.Equal(ports, unnamed) {
		remedy += "; a port that set-name has renamed must be matched by macaddress"
	}
	return failure.Input.Errorf("the new network has no port on this machine for %s, which would cut the node off; %s; %s", d.ID, remedy, describePorts(ports))
}

func describePorts(ports []netplan.Port) string {
	if len(ports) == 0 {
		return "the machine has no wired port"
	}
	var each []string
	for _, p := range ports {
		each = append(each, p.Name+" ("+strings.TrimSpace(p.MAC+" "+p.Driver)+")")
	}
	return "the machine has " + strings.Join(each, ", ")
}

// setNetwork configures the node's network, or else its static address, if it has either. Every other wired port uses DHCP.
func (m *machine) setNetwork(ctx context.Context, id inventory.Identity) error {
	next, err := m.bindNetwork(ctx, id)
	if err != nil {
		return err
	}
	last := readApplied(m.disk)
	changed, err := m.writeNetwork(m.render(next))
	if err != nil {
		return err
	}
	// The files are already the new ones if an earlier run was interrupted.
	if !m.AtBoot && (changed || !slices.Equal(m.render(last.Bound), m.render(next))) {
		m.switchNetwork(ctx, last.Bound, next)
	}
	if len(next) == 0 {
		return m.disk.Remove(appliedFile)
	}
	record, err := json.Marshal(applied{Wanted: id.Network, Bound: next})
	if err == nil {
		_, err = m.write(appliedFile, 0o644, string(record)+"\n")
	}
	return err
}

// bindNetwork finds the node's ports, and gives them the names that its network asks for.
func (m *machine) bindNetwork(ctx context.Context, id inventory.Identity) (netplan.Network, error) {
	if len(id.Network) == 0 {
		return m.staticNetwork(ctx, id)
	}
	if err := id.Network.CheckText(); err != nil {
		return nil, failure.Input.Errorf("the node's network is not one that bundler would build: %w", err)
	}
	m.awaitPorts(ctx, id.Network)
	bound, _ := id.Network.Bind(m.ports(), id.MAC)
	for _, file := range bound.Renames() {
		if _, err := m.write(file.Path, layout.Mode(file.Mode), file.Text); err != nil {
			return nil, err
		}
	}
	m.renamePorts(ctx, bound)
	bound, warnings := id.Network.Bind(m.ports(), id.MAC)
	for _, warning := range warnings {
		m.Warnf("%s", warning)
	}
	for _, d := range bound.Unmatched() {
		m.Warnf("no port matches %s in the node's network; check its match, and that the base has the card's driver and firmware; %s", d.ID, describePorts(m.ports()))
	}
	for _, d := range bound {
		if d.SetName != "" && len(d.Ports) > 0 && d.Ports[0] != d.SetName && m.Host.Live() {
			m.Warnf("the port %s keeps its name; check that no other interface is named %s", d.Ports[0], d.SetName)
		}
	}
	return bound, nil
}

// staticNetwork puts the address of a node that has no network on one port.
func (m *machine) staticNetwork(ctx context.Context, id inventory.Identity) (netplan.Network, error) {
	if !id.Address.IsValid() {
		return nil, nil
	}
	mac, err := m.choosePort(ctx, id.MAC)
	if err != nil {
		return nil, err
	}
	if mac == "" {
		m.Warnf("this machine has no wired port for its address, %s; check that the base has the card's driver and firmware", id.Address)
		return nil, nil
	}
	bound, _ := netplan.Static(mac, id.Addresses(), id.Gateway).Bind(m.ports(), mac)
	return bound, nil
}

func (m *machine) render(bound netplan.Network) []netplan.File {
	if m.Network == disksettings.NetworkManager {
		return bound.NetworkManager()
	}
	return bound.Networkd()
}

// writeNetwork leaves exactly these of our files, and reports whether that is a change.
func (m *machine) writeNetwork(files []netplan.File) (changed bool, _ error) {
	for _, pattern := range netplan.Patterns() {
		entries, err := m.disk.List(path.Dir(pattern))
		if err != nil {
			return false, err
		}
		for _, entry := range entries {
			name := path.Join(path.Dir(pattern), entry.Name())
			if ours, _ := path.Match(pattern, name); !ours || slices.ContainsFunc(files, func(f netplan.File) bool { return f.Path == name }) {
				continue
			}
			if err := m.disk.Remove(name); err != nil {
				return false, err
			}
			changed = true
		}
	}
	for _, file := range files {
		wrote, err := m.write(file.Path, layout.Mode(file.Mode), file.Text)
		if err != nil {
			return false, err
		}
		changed = changed || wrote
	}
	return changed, nil
}
