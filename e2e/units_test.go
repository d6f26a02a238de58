//go:build e2e

package e2e

import (
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func placeFiles(t *testing.T, root string, files ...hostunits.File) {
	t.Helper()
	for _, file := range files {
		err := os.MkdirAll(filepath.Dir(root+file.Path), 0o755)
		if file.Link != "" {
			err = errors.Join(err, os.Symlink(file.Link, root+file.Path))
		} else {
			err = errors.Join(err, os.WriteFile(root+file.Path, file.Content, file.Mode.FileMode()))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// bootableTree is an extracted tree with a node's files, and systemd's own targets beneath it.
func bootableTree(t *testing.T, role rke2.Role) string {
	t.Helper()
	w := newWorkspace(t)
	w.run(w.buildArgs(profileHead)...)
	w.run("extract", "out/oci", "node", "--role", string(role))
	root := w.path("node")
	placeFiles(t, root, hostunits.NodeFiles(inventory.Identity{Role: role}, rke2.Tarball)...)
	run(t, "install", append([]string{"-D", "-m644", "-t", root + "/usr/lib/systemd/system"}, ocitest.Must(filepath.Glob("/lib/systemd/system/*.target"))...)...)
	run(t, "install", "-D", "/bin/sh", root+"/bin/sh")
	return root
}

// verifyUnits returns systemd's complaints. Many of them leave its exit status at 0.
func verifyUnits(t *testing.T, root string) string {
	t.Helper()
	args := []string{"verify", "--root", root, "--man=no", "multi-user.target", rke2.Server.Unit(), rke2.Agent.Unit()}
	for _, unit := range ocitest.Must(os.ReadDir(root + hostunits.UnitDir)) {
		if !unit.IsDir() {
			args = append(args, unit.Name())
		}
	}
	said, err := exec.CommandContext(t.Context(), need(t, "systemd-analyze"), args...).CombinedOutput()
	if err != nil {
		return string(said) + err.Error()
	}
	return string(said)
}

func TestSystemdAcceptsEveryUnit(t *testing.T) {
	for _, role := range []rke2.Role{rke2.Server, rke2.Agent} {
		root := bootableTree(t, role)
		if said := verifyUnits(t, root); said != "" {
			t.Errorf("%s:\n%s", role, said)
		}
		for text, want := range map[string]string{
			"[Unit]\nAfter=" + role.Unit() + "\n":             "ordering cycle",
			"[Service]\nTimeoutStartSecs=1\n":                 "Unknown key",
			"[Service]\nExecStart=\nExecStart=/bin/missing\n": "not executable",
		} {
			addDropIn(t, root, "bundler-clock.service", text)
			if said := verifyUnits(t, root); !strings.Contains(said, want) {
				t.Errorf("%s: with %q, systemd says %q", role, text, said)
			}
		}
	}
}

func addDropIn(t *testing.T, root, unit, text string) {
	t.Helper()
	file := hostunits.File{Content: []byte(text)}
	file.Path, file.Mode = hostunits.UnitDir+"/"+unit+".d/90-test.conf", 0o644
	placeFiles(t, root, file)
}

// A unit that follows multi-user.target and comes before RKE2 closes a cycle
// exactly if that target waits for RKE2.
func TestTheBootDoesNotWaitForRKE2(t *testing.T) {
	root := bootableTree(t, rke2.Agent)
	addDropIn(t, root, "bundler-route.service", "[Unit]\nAfter=multi-user.target\n")
	if said := verifyUnits(t, root); said != "" {
		t.Errorf("multi-user.target waits for RKE2 or the network:\n%s", said)
	}
	addDropIn(t, root, rke2.Agent.Unit(), "[Unit]\nDefaultDependencies=yes\n")
	if said := verifyUnits(t, root); !strings.Contains(said, "ordering cycle") {
		t.Errorf("with default dependencies, systemd says %q", said)
	}
}

func TestTheKernelTakesTheDefaultRoute(t *testing.T) {
	need(t, "ip")
	if said, err := exec.CommandContext(t.Context(), need(t, "unshare"), "--net", "ip", "link", "add", "type", "veth").CombinedOutput(); err != nil {
		t.Skipf("no network namespace with a veth pair: %s", said)
	}
	// The step runs twice, and again after the link has gone down and taken the route along.
	const session = `
sleep() { :; }
step() { (set -- route; . "$BUNDLER_ROOT` + hostunits.Script + `") >&2 || exit; }
up() { ip link set eth1 up && ip address replace "$1" dev eth1 || exit; }
ip link add eth0 type veth peer name eth1 && ip link set eth0 up && ip address add 198.51.100.1/24 dev eth0 || exit
up "$1"; step; step; ip "$2" route show default
ip link set eth1 down; up "$1"; step; ip "$2" route show default`
	for _, test := range []struct{ address, gateway, family, want string }{
		{"192.0.2.10/24", "", "-4", "default dev eth1 scope link metric 50000"},
		{"192.0.2.10/24", "192.0.2.1", "-4", "default via 192.0.2.1 dev eth1 metric 50000"},
		{"192.0.2.10/32", "192.0.2.1", "-4", "default via 192.0.2.1 dev eth1 metric 50000"},
		{"2001:db8::10/64", "", "-6", "default via fe80::ffff:ffff dev eth1 metric 50000"},
		{"2001:db8::10/64", "fe80::1", "-6", "default via fe80::1 dev eth1 metric 50000"},
		{"2001:db8::10/64", "2001:db8::1", "-6", "default via 2001:db8::1 dev eth1 metric 50000"},
	} {
		id := inventory.Identity{Role: rke2.Server, Address: netip.MustParsePrefix(test.address)}
		if test.gateway != "" {
			id.Gateway = netip.MustParseAddr(test.gateway)
		}
		root := t.TempDir()
		placeFiles(t, root, append(hostunits.Files(hostunits.Cluster{}), hostunits.NodeFiles(id, rke2.Tarball)...)...)
		cmd := exec.CommandContext(t.Context(), "unshare", "--net", "sh", "-c", session, "sh", test.address, test.family)
		cmd.Env = append(os.Environ(), "BUNDLER_ROOT="+root)
		if routes := output(t, cmd); strings.Count(routes, test.want) != 2 || strings.Count(routes, "\n") != 2 {
			t.Errorf("%+v: before and after the link went down:\n%s", test, routes)
		}
	}
}
