package firstboot

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/pkg/store"
)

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
