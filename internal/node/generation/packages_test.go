package generation

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestPackagesFollowTheRoleAndAreOwedUntilInstalled(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a whole node several times")
	}
	t.Parallel()
	withPackages := func(version string, extra ...string) func(*draft) {
		return func(d *draft) {
			d.RKE2.Install, d.RPM = rke2.RPM, &bundle.RPM{OS: rke2.EL9}
			d.Entries = slices.DeleteFunc(d.Entries, func(e bundle.Entry) bool { return e.Path == binary })
			for _, name := range append(extra, "rke2-server", "rke2-agent") {
				role := rke2.Server
				if name == "rke2-agent" {
					role = rke2.Agent
				}
				pkg := bundle.Package{Name: name, Version: version + "-0", Arch: "x86_64", Path: bundle.RepoDir + "/" + name + "-" + version + ".rpm", Roles: []rke2.Role{role}}
				d.file(pkg.Path, pkg.Path)
				d.RPM.Packages = append(d.RPM.Packages, pkg)
			}
		}
	}
	// rpm says that each package is there already, so that no package manager is needed.
	m, broken := newMachine(t), error(nil)
	m.Host.Run = func(_ context.Context, command host.Command) ([]byte, error) {
		if command.Program != "rpm" {
			t.Errorf("ran %s", command)
		}
		return []byte("rke2-server rke2-server-0:1-0.x86_64\nrke2-server rke2-server-0:2-0.x86_64\nx nfs-utils-0:1-0.x86_64\n"), broken
	}
	first := pack(t, "1.34.3", withPackages("1", "nfs-utils"))
	if plan := m.apply(first); len(plan.Packages) != 2 || plan.Packages[1].Name != "rke2-server" {
		t.Errorf("got %+v", plan.Packages)
	}
	if listing := m.List("/var/lib/bundler"); !strings.HasPrefix(listing, "/var/lib/bundler/ 0755") || !strings.Contains(listing, "/repo/ 0755") || !strings.Contains(listing, "/state/ 0700") {
		t.Error(listing)
	}
	if plan := m.apply(first); !plan.Unchanged || len(plan.Packages) > 0 {
		t.Errorf("a second apply: got %+v", plan)
	}

	broken = errors.New("rpm's database is locked")
	_, err := m.try(pack(t, "1.34.4", withPackages("2")))
	expect.Error(t, err, broken, "generation 2 is unfinished")
	broken = nil
	if plan := m.do(Activate); !plan.Resumed || !plan.Restart || len(plan.Packages) != 1 || !slices.Equal(plan.RemovePackages, []string{"nfs-utils"}) {
		t.Errorf("got %+v", plan)
	}
	m.wantGone(bundle.RepoDir + "/rke2-server-1.rpm")
}
