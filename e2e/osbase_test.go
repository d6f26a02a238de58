//go:build e2e

package e2e

import (
	"bytes"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/build/osimage/osbase"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const unpackSpec = `Name: tool
Version: 1
Release: 1
Summary: Files of each kind
License: Apache-2.0
BuildArch: noarch
%description
None.
%install
mkdir -p %{buildroot}/t/folder && cd %{buildroot}/t
seq 1000 >one && ln one two && ln one three && touch empty ghost && ln empty void
echo a >raw && echo b >wide && ln -s one link
%pre
true
%posttrans -p /bin/true
%files
%attr(2750,root,root) %dir /t/folder
%attr(4711,root,root) /t/one
%attr(4711,root,root) /t/two
%attr(4711,root,root) /t/three
/t/empty
/t/void
/t/link
%ghost /t/ghost
%caps(cap_net_raw=ep) /t/raw
%caps(cap_bpf,cap_chown=p cap_kill+i) /t/wide
`

func baseSpool(t *testing.T) *fstree.Spool {
	spool := ocitest.Must(fstree.NewSpool(t.TempDir()))
	t.Cleanup(func() { _ = spool.Close() })
	return spool
}

// wantSameFiles compares names, modes, content and hard links under /t.
func wantSameFiles(t *testing.T, root *fstree.Node, dir string) {
	t.Helper()
	names := root.Stat("t").Names()
	if theirs := ocitest.Must(os.ReadDir(dir + "/t")); len(theirs) != len(names) {
		t.Fatalf("got %v, want %v", names, theirs)
	}
	stat := func(name string) os.FileInfo { return ocitest.Must(os.Lstat(dir + "/t/" + name)) }
	for _, name := range names {
		node := root.Lstat("t/" + name)
		ours, _ := root.ReadFile("t/" + name)
		theirs, _ := os.ReadFile(dir + "/t/" + name)
		if node.Mode != stat(name).Mode() || !bytes.Equal(ours, theirs) {
			t.Errorf("%s: %v with %d bytes, want %v with %d", name, node.Mode, len(ours), stat(name).Mode(), len(theirs))
		}
		for _, other := range names {
			if (node == root.Lstat("t/"+other)) != os.SameFile(stat(name), stat(other)) {
				t.Errorf("%s and %s are linked otherwise", name, other)
			}
		}
	}
}

func TestPackagesUnpackAsWithRpm2cpio(t *testing.T) {
	need(t, "cpio")
	for _, payload := range []string{"w1.gzdio", "w1.xzdio", "w3.zstdio", "w.ufdio"} {
		dir := t.TempDir()
		ocitest.Must(0, os.WriteFile(dir+"/tool.spec", []byte(unpackSpec), 0o644))
		run(t, "rpmbuild", "-bb", "-D", "_topdir "+dir, "-D", "_binary_payload "+payload, "-D", "__os_install_post %nil", dir+"/tool.spec")
		pkg := dir + "/RPMS/noarch/tool-1-1.noarch.rpm"
		run(t, "sh", "-c", `cd "$1" && rpm2cpio "$2" | cpio -id`, "sh", dir, pkg)

		base := &osbase.Base{Root: fstree.Dir(0o755)}
		note, err := base.UnpackRPM("tool", bytes.NewReader(ocitest.Must(os.ReadFile(pkg))), baseSpool(t))
		if err != nil || !slices.Equal(note.Scriptlets, []string{"%pre", "%posttrans"}) {
			t.Fatal(payload, note, err)
		}
		wantSameFiles(t, base.Root, dir)
		// Five words of struct vfs_cap_data: revision and flag, then permitted and inheritable, low and high.
		for name, want := range map[string]string{"raw": "01000002 00200000 00000000 00000000 00000000", "wide": "00000002 01000000 20000000 80000000 00000000"} {
			if got := hex.EncodeToString([]byte(base.Root.Stat("t/" + name).Xattrs["security.capability"])); got != strings.ReplaceAll(want, " ", "") {
				t.Errorf("%s has the capabilities %s, want %s", name, got, want)
			}
		}
	}
}

func TestGNUTarsSparseFilesAreReadWhole(t *testing.T) {
	dir := t.TempDir()
	run(t, "sh", "-c", `cd "$1" && mkdir t && cd t && truncate -s 1M a && seq 9 >>a && truncate -s 3M a && seq 99 >b && ln b c && ln -s a d`, "sh", dir)
	for _, options := range []string{"--format=gnu", "--format=pax --sparse-version=0.1", "--format=pax", "--format=gnu -z"} {
		name := filepath.Join(dir, "base.tar")
		run(t, "tar", append(strings.Fields(options), "--sparse", "-C", dir, "-cf", name, "./t")...)
		base := ocitest.Must(osbase.Open(t.Context(), osbase.Source{Tar: ocitest.Must(osbase.OpenTar(name))}, rke2.AMD64, baseSpool(t)))
		wantSameFiles(t, base.Root, dir)
		ocitest.Must(0, base.Close())
	}
}
