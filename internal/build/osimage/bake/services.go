package bake

import (
	"encoding/pem"
	"net/netip"
	"path"
	"regexp"
	"strings"

	"github.com/bundler/bundler/internal/artifact/disksettings"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/inventory"
)

const resolvConf = "/etc/resolv.conf"

// network turns on DHCP for wired ports. The boot waits for it for a limited time, and goes on without it.
func (b *baker) network() error {
	waiter := b.firstFile("/usr/lib/systemd/systemd-networkd-wait-online", "/lib/systemd/systemd-networkd-wait-online")
	switch {
	case b.unitFile("NetworkManager.service") != "":
		b.settings.Network = disksettings.NetworkManager
		b.enable("NetworkManager.service", "NetworkManager-wait-online.service")
		b.put("/etc/NetworkManager/system-connections/bundler-wired.nmconnection", fstree.File(0o600, []byte(asset("wired.nmconnection"))))
		b.limitWait("NetworkManager-wait-online.service", "/usr/bin/nm-online -s -q --timeout=30")
		b.mask("systemd-networkd-wait-online.service")
	case b.unitFile("systemd-networkd.service") != "":
		b.settings.Network = disksettings.Networkd
		b.enable("systemd-networkd.service", "systemd-networkd.socket", "systemd-networkd-wait-online.service")
		b.write("/usr/lib/systemd/network/80-bundler-wired.network", asset("wired.network"))
		b.write("/usr/lib/systemd/networkd.conf.d/bundler.conf", "[Network]\nManageForeignRoutes=no\nManageForeignRoutingPolicyRules=no\n")
		if waiter != "" {
			b.limitWait("systemd-networkd-wait-online.service", waiter+" --any --timeout=30")
		}
	default:
		return failure.Input.Errorf("the base has neither systemd-networkd nor NetworkManager, so a node would have no network; add one of those packages to it")
	}
	b.write("/usr/lib/systemd/network/50-bundler-cni.link", asset("cni.link"))
	return nil
}

func (b *baker) limitWait(unit, command string) {
	b.write(vendorUnits+"/"+unit+".d/20-bundler-disk.conf", "[Service]\nExecStart=\nExecStart=-"+command+"\n")
}

// resolver sets up resolv.conf. That must not name a stub resolver on loopback, which pods cannot reach.
func (b *baker) resolver() error {
	switch {
	case len(b.DNS) > 0:
		var text string
		for _, server := range b.DNS {
			text += "nameserver " + server.WithZone("").String() + "\n"
		}
		b.write(resolvConf, text)
		if b.settings.Network == disksettings.NetworkManager {
			b.write("/etc/NetworkManager/conf.d/90-bundler-dns.conf", "[main]\ndns=none\n")
		}
	case b.unitFile("systemd-resolved.service") != "":
		b.enable("systemd-resolved.service")
		b.put(resolvConf, fstree.Symlink("../run/systemd/resolve/resolv.conf"))
	case b.settings.Network == disksettings.NetworkManager:
		b.put(resolvConf, fstree.Symlink("../run/NetworkManager/resolv.conf"))
	default:
		b.write(bootspec.Dir+"/resolv.sh", asset("resolv.sh"))
		b.install("bundler-resolv.service")
		b.install("bundler-resolv.path")
		b.put(resolvConf, fstree.Symlink("../run/bundler/resolv.conf"))
	}
	return nil
}

var chronySource = regexp.MustCompile(`(?m)^[ \t]*(pool|server)[ \t]`)

func (b *baker) clock() error {
	if len(b.TimeServers) == 0 {
		return nil
	}
	var servers []string
	for _, server := range b.TimeServers {
		server = strings.ToLower(server)
		if addr, err := netip.ParseAddr(server); (err != nil || addr.Zone() != "") && !inventory.IsDNSName(strings.TrimSuffix(server, ".")) {
			return failure.Input.Errorf("os.timeServers: %.80q is not a host name or an address", server)
		}
		servers = append(servers, server)
	}
	chrony, config := b.firstUnit("chrony.service", "chronyd.service"), b.firstFile("/etc/chrony/chrony.conf", "/etc/chrony.conf")
	switch {
	case chrony != "" && config != "":
		// The base's own time sources are on the internet, so they are commented out.
		text := chronySource.ReplaceAllString(b.read(config), "#$0")
		for _, server := range servers {
			text += "server " + server + " iburst\n"
		}
		b.edit(config, text)
		b.enable(chrony)
	case b.unitFile("systemd-timesyncd.service") != "":
		b.write("/etc/systemd/timesyncd.conf.d/bundler.conf", "[Time]\nNTP="+strings.Join(servers, " ")+"\nFallbackNTP=\n")
		b.enable("systemd-timesyncd.service")
	default:
		return failure.Input.Errorf("os.timeServers is set, and the base has no time service; add the package systemd-timesyncd or chrony to it")
	}
	return nil
}

// trustStores lists, for each distribution, its directory of CA anchors and the bundle that is generated from them.
var trustStores = []struct{ anchors, bundle string }{
	{"/usr/local/share/ca-certificates", "/etc/ssl/certs/ca-certificates.crt"},
	{"/etc/pki/ca-trust/source/anchors", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"},
	{"/etc/pki/ca-trust/source/anchors", "/etc/pki/tls/certs/ca-bundle.crt"},
	{"/etc/pki/trust/anchors", "/etc/ssl/ca-bundle.pem"},
}

// certificates adds os.caCertificates to the trust store. It copies only certificates, since PEM may hold a key too.
func (b *baker) certificates() error {
	var text string
	for block, rest := pem.Decode(b.CACertificates); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			text += string(pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes}))
		}
	}
	if text == "" {
		if len(b.CACertificates) > 0 {
			return failure.Input.Errorf("os.caCertificates holds no certificate in PEM form")
		}
		return nil
	}
	if b.firstFile(trustStores[0].bundle, trustStores[1].bundle, trustStores[2].bundle, trustStores[3].bundle) == "" {
		b.write(trustStores[0].bundle, "")
	}
	for _, store := range trustStores {
		if !b.has(store.bundle) {
			continue
		}
		b.write(path.Join(store.anchors, "bundler.crt"), text)
		all := b.read(store.bundle)
		if !strings.HasSuffix(all, text) {
			all += text
		}
		// SUSE's bundle is a symlink into /var, which a later root would not update, so a file replaces the symlink.
		if target, _ := b.root.Resolve(store.bundle); rootdir.Within(target, b.writable...) {
			b.write(store.bundle, all)
		} else {
			b.edit(store.bundle, all)
		}
	}
	return nil
}

// hosts records the root's /etc/hosts in the settings, so that first boot can add the nodes to it.
func (b *baker) hosts() error {
	b.settings.Hosts = b.read(bootspec.HostsFile)
	if !strings.Contains(b.settings.Hosts, "localhost") {
		b.settings.Hosts = "127.0.0.1 localhost\n::1 localhost\n" + b.settings.Hosts
	}
	b.write(bootspec.HostsFile, bootspec.HostsBegin+b.settings.Hosts+bootspec.HostsEnd)
	return nil
}
