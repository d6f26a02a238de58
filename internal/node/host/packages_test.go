package host

import (
	"fmt"
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const installed = "rke2-server rke2-server-0:2-1.x86_64\n"

func server(os rke2.OS) Packages {
	return Packages{OS: os, RepoDir: "/repo", Keys: "/keys", Install: []bundle.Package{{Name: "rke2-server", Version: "2-1", Arch: "x86_64"}}}
}

func TestLocksReplaceOursAndKeepOthers(t *testing.T) {
	toml := func(name, version string) string {
		return fmt.Sprintf("[[packages]]\nname = %q\n[[packages.conditions]]\nkey = \"evr\"\nvalue = %q\n", name, version)
	}
	zypp := func(name, version string) string {
		return fmt.Sprintf("type: package\nsolvable_name: %s\nversion: != %s\n", name, version)
	}
	const head = "version = \"1.0\"\n"
	list, dnf5, zypper := lockFormats[0], lockFormats[1], lockFormats[2]
	for name, test := range map[string]struct {
		format             lockFormat
		before, ours, want string
	}{
		"list": {
			list, "# mine\r\nrke2-server-0:1-1.*\r\n0:rke2-agent-1-1.*\n!rke2-server-0:3-1.*\nrke2-server-tools-0:1-1.*", "rke2-server-0:2-1.*\n",
			"# mine\r\n!rke2-server-0:3-1.*\nrke2-server-tools-0:1-1.*\nrke2-server-0:2-1.*\n",
		},
		"new toml":   {dnf5, "", head + toml("rke2-server", "2"), head + "\n" + toml("rke2-server", "2")},
		"empty toml": {dnf5, head + "packages = []\n", head + toml("rke2-server", "2"), head + "\n" + toml("rke2-server", "2")},
		"toml": {
			dnf5, head + toml("rke2-server", "1") + "# mine\n" + toml("kernel", "5"), head + toml("rke2-server", "2"),
			head + "# mine\n" + toml("kernel", "5") + "\n" + toml("rke2-server", "2"),
		},
		"zypper": {
			zypper, "\n" + zypp("rke2-server", "1") + "\n" + zypp("kernel", "5"), zypp("rke2-server", "2"),
			"\n" + zypp("kernel", "5") + "\n" + zypp("rke2-server", "2"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, false, files{test.format.installed: test.before, "repo/locks/" + test.format.bundled: test.ours})
			f.respond = func(Command) (string, error) { return installed, nil }
			p := server(rke2.EL9)
			if p.Remove = []string{"rke2-agent"}; test.format.zypper {
				p.OS = rke2.MicroOS
			}
			for range 2 {
				must(t, f.InstallPackages(t.Context(), p))
				f.holds(test.format.installed, test.want)
			}
			for _, other := range lockFormats {
				if other.installed != test.format.installed && f.Has(other.installed) {
					t.Errorf("%s was made, though the bundle has none", other.installed)
				}
			}
			if len(f.commands) != 2 {
				t.Errorf("ran more than a query each time: %q", f.commands)
			}
		})
	}
}

func TestLocksAreLiftedForTheInstallAndPutBackIfItFails(t *testing.T) {
	const before = "kernel-0:5-1.*\nrke2-server-0:1-1.*\n"
	locks := lockFormats[0].installed
	for reason, result := range map[string]error{"nothing provides iptables": errExit, "rpm does not list rke2-server-0:2-1.x86_64": nil} {
		f := newFixture(t, true, files{locks: before, "repo/locks/versionlock.list": "rke2-server-0:2-1.*\n", "repo/repodata/repomd.xml": "", "keys": ""})
		f.programs("dnf5")
		f.respond = func(command Command) (string, error) {
			if command.Program != "dnf5" {
				return "", nil
			}
			f.holds(locks, "kernel-0:5-1.*\n")
			return "nothing provides iptables", result
		}
		says(t, f.InstallPackages(t.Context(), server(rke2.EL10)), reason)
		f.holds(locks, before)
		want := "dnf5 --assumeyes --config ROOT/var/lib/bundler/package-manager/main.conf --repo=bundler " +
			"--setopt=plugins=0 --setopt=install_weak_deps=0 install rke2-server-0:2-1.x86_64"
		if !slices.Contains(f.commands, want) {
			t.Errorf("ran %q, want %q", f.commands, want)
		}
	}
}

func TestATransactionalSystemIsRefusedUntilItHasThePackages(t *testing.T) {
	f := newFixture(t, true, nil)
	f.Syscalls.Statfs = func(string) (rootdir.Filesystem, error) { return rootdir.Filesystem{ReadOnly: true}, nil }
	says(t, f.InstallPackages(t.Context(), server(rke2.SLEMicro)), "transactional-update", "rke2-server-0:2-1.x86_64")
	f.respond = func(Command) (string, error) { return installed, nil }
	must(t, f.InstallPackages(t.Context(), server(rke2.SLEMicro)))
}
