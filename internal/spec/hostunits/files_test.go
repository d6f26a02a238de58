package hostunits_test

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

func TestANodeEnablesTheStartUnitAndOneRole(t *testing.T) {
	t.Parallel()
	for install, units := range map[rke2.Install]string{rke2.Tarball: "/usr/local/lib/systemd/system/", rke2.RPM: "/usr/lib/systemd/system/"} {
		for _, role := range []rke2.Role{rke2.Server, rke2.Agent} {
			var tree layout.Tree
			var enabled []string
			for _, file := range append(hostunits.Files(canal), hostunits.NodeFiles(inventory.Identity{Role: role}, install)...) {
				if err := tree.Add("a file", file.Entry); err != nil {
					t.Fatal(err)
				}
				if file.Type == layout.Symlink {
					enabled = append(enabled, path.Join(path.Dir(file.Path), file.Link))
				}
			}
			if want := []string{"/etc/systemd/system/bundler-start.service", units + role.Unit()}; !slices.Equal(enabled, want) {
				t.Errorf("enabled %v, want %v", enabled, want)
			}
		}
	}
}

func TestNetworkManagerLeavesTheProvidersInterfaces(t *testing.T) {
	t.Parallel()
	for provider, want := range map[rke2.CNI]string{
		rke2.Cilium:  "[keyfile]\nunmanaged-devices+=interface-name:cilium_*;interface-name:lxc*\n",
		rke2.Flannel: "[keyfile]\nunmanaged-devices+=interface-name:flannel*;interface-name:cni0\n",
		rke2.NoCNI:   "",
	} {
		got := ""
		for _, file := range hostunits.Files(hostunits.Cluster{Provider: provider}) {
			if strings.HasPrefix(file.Path, "/etc/NetworkManager/conf.d/") {
				got = string(file.Content)
			}
		}
		if got != want {
			t.Errorf("%s: got %q", provider, got)
		}
	}
}
