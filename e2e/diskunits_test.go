//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/build/osimage/bake"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// bakedTree is a baked root in a directory. Its base is this machine's targets and early services, with empty programs.
func bakedTree(t *testing.T) string {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	need(t, "systemd-analyze")
	tree := fstree.Dir(0o755)
	check(tree.Put("/lib", fstree.Symlink("usr/lib")))
	for _, pattern := range []string{"*.target", "systemd-networkd*", "systemd-journald.s*", "systemd-sysusers.service", "systemd-sysctl.service", "systemd-tmpfiles-setup.service"} {
		for _, unit := range ocitest.Must(filepath.Glob("/lib/systemd/system/" + pattern)) {
			check(tree.Put(unit, fstree.File(0o644, ocitest.Must(os.ReadFile(unit)))))
		}
	}
	for _, program := range []string{"/bin/sh", "/usr/bin/systemd-tmpfiles", "/usr/sbin/sshd", "/usr/bin/ssh-keygen", "/lib/systemd/systemd-networkd", "/lib/systemd/systemd-networkd-wait-online"} {
		check(tree.Put(program, fstree.File(0o755, nil)))
	}

	w := newWorkspace(t)
	w.run(w.buildArgs(profileHead)...)
	built := ocitest.Must(buildtest.Open(t.Context(), w.path("out/oci")))
	spool := ocitest.Must(fstree.NewSpool(t.TempDir()))
	defer spool.Close()
	check(bake.Bake(t.Context(), tree, bake.Input{Digest: built.Root.Digest, Platform: ocitest.Must(built.Platform(t.Context(), built.Arches()[0]))}, spool))

	root := t.TempDir()
	check(tree.Walk(func(name string, node *fstree.Node) error {
		switch {
		case node.IsDir():
			return os.MkdirAll(root+name, 0o755)
		case node.IsSymlink():
			return os.Symlink(node.Link, root+name)
		}
		return os.WriteFile(root+name, ocitest.Must(tree.ReadFile(name)), node.Mode.Perm())
	}))
	placeFiles(t, root, hostunits.NodeFiles(inventory.Identity{Role: rke2.Server}, rke2.Tarball)...)
	return root
}

func TestSystemdAcceptsTheUnitsOfADisk(t *testing.T) {
	root := bakedTree(t)
	verify := func() string {
		said, err := exec.CommandContext(t.Context(), "systemd-analyze", "verify", "--root", root, "--man=no", "multi-user.target",
			bootspec.FirstBootUnit, hostunits.StartUnit, rke2.Server.Unit(), "tmp.mount", "bundler-ssh-keys.service",
			"bundler-resolv.service", "bundler-resolv.path", "systemd-networkd-wait-online.service", "systemd-tmpfiles-setup.service").CombinedOutput()
		if err != nil {
			return string(said) + err.Error()
		}
		return string(said)
	}
	if said := verify(); said != "" {
		t.Errorf("systemd says:\n%s", said)
	}
	// Following a unit closes a cycle exactly if first boot comes before it.
	for _, later := range []string{"systemd-networkd.service", hostunits.StartUnit, rke2.Server.Unit()} {
		addDropIn(t, root, bootspec.FirstBootUnit, "[Unit]\nAfter="+later+"\n")
		if said := verify(); !strings.Contains(said, "ordering cycle") {
			t.Errorf("first boot does not come before %s: %q", later, said)
		}
	}
	addDropIn(t, root, bootspec.FirstBootUnit, "[Unit]\nBefore=systemd-tmpfiles-setup.service\n")
	if said := verify(); !strings.Contains(said, "ordering cycle") {
		t.Errorf("first boot runs beside systemd-tmpfiles, which makes the same folders: %q", said)
	}
}
