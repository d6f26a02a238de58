// Package hostunits generates the systemd units and settings that prepare a host for RKE2 at every boot. They need only
// systemd, a shell and ip, and use bundler-node if it is installed.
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
	// NodeSettings gives the script the node's role, address, gateway and MAC.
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

// admission is the last line of a server's drop-in. Unlike the other steps, its failure stops RKE2 from starting.
const admission = "ExecStartPre=/bin/sh " + Script + " admit\n"

// tmpfiles has "-" for mode and owner, so that an existing directory keeps its own.
const tmpfiles = `d /etc/cni/net.d - - -
d /etc/rancher/node - - -
d /etc/rancher/rke2 - - -
d /var/lib/kubelet - - -
d /var/lib/rancher/rke2 - - -
`

// The script enables IPv6 forwarding itself, because it must first keep router advertisements working.
const (
	sysctls  = "net.ipv4.conf.all.forwarding = 1\nnet.ipv4.conf.default.forwarding = 1\nnet.bridge.bridge-nf-call-iptables = 1\n"
	sysctls6 = "net.bridge.bridge-nf-call-ip6tables = 1\n"
)

const calicoLinks = "cali* tunl* vxlan.calico vxlan-v6.calico wireguard.cali wg-v6.cali"

// providerLinks names the interfaces that each CNI creates. links() in prepare.sh has its own list of them.
var providerLinks = map[rke2.CNI]string{
	rke2.Canal:   "flannel* " + calicoLinks,
	rke2.Calico:  calicoLinks,
	rke2.Cilium:  "cilium_* lxc*",
	rke2.Flannel: "flannel* cni0",
}

// File is a layout entry with its content. A symlink has none.
type File struct {
	layout.Entry
	Content []byte
}

// Cluster is the part of a profile that the units depend on.
type Cluster struct {
	Provider rke2.CNI
	PodCIDR  []netip.Prefix // the primary family first
	// HasInventory stops a server from starting until it has its identity from the inventory.
	HasInventory bool
}

// Files returns the files that are the same on every node.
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
		newFile("/etc/tmpfiles.d/bundler-rke2.conf", tmpfiles),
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

// RoleFile gives the role to a node whose tree was extracted or copied instead of applied. Each role's tree has its
// own, to match its config.yaml.
func RoleFile(role rke2.Role) File {
	return newFile(libDir+"/role.conf", "role="+string(role)+"\n")
}

func newFile(path, content string) File {
	return File{layout.NewFile(path, 0o644, store.BlobOf([]byte(content))), []byte(content)}
}
