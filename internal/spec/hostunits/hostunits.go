// Package hostunits holds the systemd units that prepare a host for RKE2 at every
// boot, and their settings. They need systemd, a shell and ip, and use bundler-node where there is one.
package hostunits

import (
	"embed"
	"fmt"
	"io/fs"
	"net/netip"
	"strings"

	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// Paths on a node.
const (
	UnitDir = "/etc/systemd/system"
	Script  = libDir + "/prepare.sh"
	// NodeSettings tells the script the node's role and place in the network.
	NodeSettings = "/etc/bundler/node.conf"

	libDir = "/usr/local/lib/bundler"
)

// StartUnit enables and starts RKE2 in the node's role.
const StartUnit = "bundler-start.service"

var (
	//go:embed units
	units embed.FS
	//go:embed rke2.conf
	dropIn string
	//go:embed prepare.sh
	script string
)

// admission ends a server's drop-in. Unlike the other steps, it keeps RKE2 from starting if it fails.
const admission = "ExecStartPre=/bin/sh " + Script + " admit\n"

// With "-" for mode and owner, a folder that exists keeps its own.
const folders = `d /etc/cni/net.d - - -
d /etc/rancher/node - - -
d /etc/rancher/rke2 - - -
d /var/lib/kubelet - - -
d /var/lib/rancher/rke2 - - -
`

// IPv6 forwarding is left to the script, which must first see to router advertisements.
const (
	sysctls  = "net.ipv4.conf.all.forwarding = 1\nnet.ipv4.conf.default.forwarding = 1\nnet.bridge.bridge-nf-call-iptables = 1\n"
	sysctls6 = "net.bridge.bridge-nf-call-ip6tables = 1\n"
)

const calicoLinks = "cali* tunl* vxlan.calico vxlan-v6.calico wireguard.cali wg-v6.cali"

// providerLinks names the interfaces that each provider makes.
var providerLinks = map[rke2.CNI]string{
	rke2.Canal:   "flannel* " + calicoLinks,
	rke2.Calico:  calicoLinks,
	rke2.Cilium:  "cilium_* lxc*",
	rke2.Flannel: "flannel* cni0",
}

// File is an entry with its content, which a symlink lacks.
type File struct {
	layout.Entry
	Content []byte
}

// Cluster is what the units know of the profile.
type Cluster struct {
	Provider rke2.CNI
	PodCIDR  []netip.Prefix // the primary family first
	// HasInventory says that a server must learn its identity before it may start.
	HasInventory bool
}

// Files returns what every node gets.
func Files(c Cluster) []File {
	var files []File
	names, _ := fs.Glob(units, "units/*") // embedded files are always there
	for _, name := range names {
		content, _ := units.ReadFile(name)
		files = append(files, newFile(UnitDir+strings.TrimPrefix(name, "units"), string(content)))
	}
	files = append(files,
		newFile(UnitDir+"/"+rke2.Server.Unit()+".d/10-bundler.conf", dropIn+admission),
		newFile(UnitDir+"/"+rke2.Agent.Unit()+".d/10-bundler.conf", dropIn),
	)

	kernel, families := sysctls, []string{}
	for _, prefix := range c.PodCIDR {
		if prefix.Addr().Is6() {
			kernel, families = kernel+sysctls6, append(families, "6")
		} else {
			families = append(families, "4")
		}
	}
	settings := fmt.Sprintf("families=%s\n", strings.Join(families, ","))
	if c.HasInventory {
		settings += "clustered=yes\n"
	}
	files = append(files,
		newFile(Script, script),
		newFile(libDir+"/cluster.conf", settings),
		newFile("/etc/tmpfiles.d/bundler-rke2.conf", folders),
		newFile("/etc/modules-load.d/bundler-rke2.conf", "overlay\nbr_netfilter\n"),
		newFile("/etc/sysctl.d/90-bundler-rke2.conf", kernel),
	)
	if links := strings.Fields(providerLinks[c.Provider]); len(links) > 0 {
		// += keeps what the host already excludes.
		files = append(files, newFile("/etc/NetworkManager/conf.d/90-bundler-rke2.conf",
			"[keyfile]\nunmanaged-devices+=interface-name:"+strings.Join(links, ";interface-name:")+"\n"))
	}
	return files
}

// RoleFile names the role of a tree that was extracted or copied, not applied.
// Each role's tree has its own, so that it agrees with the config.yaml beside it.
func RoleFile(role rke2.Role) File {
	return newFile(libDir+"/role.conf", "role="+string(role)+"\n")
}

func newFile(path, content string) File {
	return File{layout.NewFile(path, 0o644, store.BlobOf([]byte(content))), []byte(content)}
}
