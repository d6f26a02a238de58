package hostunits

import (
	"net"
	"path"

	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// NodeFiles returns one node's settings, and the links that enable StartUnit and its role's unit.
func NodeFiles(id inventory.Identity, install rke2.Install) []File {
	// Each value is formatted from its parsed form, so none can inject another line.
	role := rke2.Agent
	if id.Role == rke2.Server {
		role = rke2.Server
	}
	settings := "role=" + string(role) + "\n"
	// The script needs the address only to add a default route, so it gets the one of the gateway's family.
	address := id.Address.Addr()
	if id.SecondAddress.IsValid() && id.Gateway.IsValid() && id.Gateway.Is4() != address.Is4() {
		address = id.SecondAddress.Addr()
	}
	if address.IsValid() {
		settings += "address=" + address.String() + "\n"
	}
	if id.Gateway.IsValid() {
		settings += "gateway=" + id.Gateway.WithZone("").String() + "\n"
	}
	if mac, err := net.ParseMAC(id.MAC); err == nil {
		settings += "mac=" + mac.String() + "\n"
	}

	prefix := rke2.Prefix
	if install == rke2.RPM {
		prefix = "/usr"
	}
	return []File{
		newFile(NodeSettings, settings),
		enable("../" + StartUnit),
		enable("../../../.." + prefix + "/lib/systemd/system/" + role.Unit()),
	}
}

// ConfigFile returns RKE2's config.yaml with these settings.
func ConfigFile(settings rke2.Config) File {
	text := settings.YAML()
	return File{layout.NewFile(rke2.ConfigFile, 0o600, store.BlobOf(text)), text}
}

func enable(unit string) File {
	return File{Entry: layout.Entry{Path: UnitDir + "/multi-user.target.wants/" + path.Base(unit), Type: layout.Symlink, Link: unit}}
}
