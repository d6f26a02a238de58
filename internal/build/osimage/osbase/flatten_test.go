package osbase_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/osimage/osbase"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/spec/rke2"
)

type layer = []fakeos.Member

var link, hard = fakeos.Symlink, fakeos.HardLink

func file(name, body string) fakeos.Member { return fakeos.File(name, 0o644, body) }
func dir(name string) fakeos.Member        { return fakeos.Dir(name, 0o755) }

func newSpool(t testing.TB) *fstree.Spool {
	spool := ocitest.Must(fstree.NewSpool(t.TempDir()))
	t.Cleanup(func() { _ = spool.Close() })
	return spool
}

func openPath(t testing.TB, path string) (*osbase.Base, error) {
	source, err := osbase.OpenTar(path)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = source.Close() })
	return osbase.Open(t.Context(), osbase.Source{Name: "base.tar", Tar: source}, rke2.AMD64, newSpool(t))
}

func save(t testing.TB, data []byte) string {
	path := filepath.Join(t.TempDir(), "base.tar")
	if err := os.WriteFile(path, data, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func openTar(t testing.TB, data []byte) (*osbase.Base, error) { return openPath(t, save(t, data)) }

func mustOpen(t testing.TB, layers ...layer) *osbase.Base {
	t.Helper()
	source := osbase.Source{Name: "base"}
	for _, members := range layers {
		source.Layers = append(source.Layers, fstree.File(0, fakeos.Pack(members...)).Open)
	}
	base, err := osbase.Open(t.Context(), source, rke2.AMD64, newSpool(t))
	if err != nil {
		t.Fatal(err)
	}
	return base
}

// list spells a tree as "a/ a/file=content link>target".
func list(root *fstree.Node) string {
	var words []string
	_ = root.Walk(func(name string, node *fstree.Node) error {
		switch name = name[1:]; {
		case name == "":
		case node.IsDir():
			words = append(words, name+"/")
		case node.IsSymlink():
			words = append(words, name+">"+node.Link)
		default:
			words = append(words, name+"="+read(root, name))
		}
		return nil
	})
	return strings.Join(words, " ")
}

func read(root *fstree.Node, name string) string {
	data, err := root.ReadFile(name)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

func TestLayersFlatten(t *testing.T) {
	t.Parallel()
	merged := layer{file("usr/a", "1"), link("lib", "/usr")}
	for name, test := range map[string]struct {
		lower, upper layer
		want         string
	}{
		"whiteout":                  {layer{file("a/b/c", "1"), file("d", "2")}, layer{file("a/.wh.b", ""), file(".wh.absent", "")}, "a/ d=2"},
		"whiteout of its own":       {layer{file("a/old", "1")}, layer{file("a/new", "2"), file(".wh.a", "")}, "a/ a/new=2"},
		"whiteout of dots":          {layer{file("a/b", "1")}, layer{file("a/.wh..", ""), file("a/.wh.", "")}, "a/ a/b=1"},
		"opaque, listed last":       {layer{file("a/b/old", "1")}, layer{file("a/b/new", "2"), file("a/.wh..wh..opq", "")}, "a/ a/b/ a/b/new=2"},
		"write through a link":      {merged, layer{file("lib/b", "2")}, "lib>/usr usr/ usr/a=1 usr/b=2"},
		"hide through a link":       {merged, layer{file("lib/.wh.a", "")}, "lib>/usr usr/"},
		"hide a link":               {merged, layer{file(".wh.lib", "")}, "usr/ usr/a=1"},
		"directory replaces a link": {merged, layer{file("lib/b", "2"), file("lib/.wh..wh..opq", ""), dir("lib")}, "lib/ lib/b=2 usr/ usr/a=1"},
		"file replaces a link":      {layer{file("a", "1"), link("b", "a")}, layer{file("b", "2")}, "a=1 b=2"},
		"file replaces a directory": {layer{file("a/b", "1")}, layer{file("a", "2")}, "a=2"},
		"one of two names is new":   {layer{file("a", "1"), hard("b", "a")}, layer{file("a", "2")}, "a=2 b=1"},
		"link before its target":    {nil, layer{hard("b", "./a"), file("a", "1")}, "a=1 b=1"},
		"names":                     {nil, layer{file("./a", "1"), file("../../b", "2"), file("/c/../d", "3")}, "a=1 b=2 d=3"},
	} {
		if got := list(mustOpen(t, test.lower, test.upper).Root); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAttributesSurvive(t *testing.T) {
	t.Parallel()
	ping := fakeos.File("bin/ping", 0o4755, "x")
	ping.Uid, ping.Gid = 70000, 3
	ping.PAXRecords = map[string]string{"SCHILY.xattr.security.capability": "\x01\x00", "SCHILY.xattr.system.posix_acl_default": "a", "SCHILY.xattr.trusted.overlay.opaque": "y"}
	disk := fakeos.Member{Header: tar.Header{Typeflag: tar.TypeBlock, Name: "disk", Mode: 0o660, Devmajor: 259, Devminor: 300}}
	root := mustOpen(t, layer{ping, disk, fakeos.File("shadow", 0, "s"), fakeos.Dir("bin/", 0o1750)}, layer{hard("again", "bin/ping")}).Root
	for name, want := range map[string]string{
		"bin/ping": `urwxr-xr-x 70000:3 0,0 map["security.capability":"\x01\x00"]`,
		"disk":     "Drw-rw---- 0:0 259,300 map[]", "shadow": "---------- 0:0 0,0 map[]", "bin": "dtrwxr-x--- 0:0 0,0 map[]",
	} {
		n := root.Stat(name)
		if got := fmt.Sprintf("%v %d:%d %d,%d %q", n.Mode, n.UID, n.GID, n.Major, n.Minor, n.Xattrs); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	if root.Stat("again") != root.Stat("bin/ping") {
		t.Error("a hard link to a lower layer became a copy")
	}
}

func compress(data []byte, with func(io.Writer) io.WriteCloser) []byte {
	var out bytes.Buffer
	w := with(&out)
	ocitest.Must(w.Write(data))
	ocitest.Must(0, w.Close())
	return out.Bytes()
}

func gzipped(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }

func forms() map[string][]byte {
	plain := fakeos.Pack(file("usr/"+strings.Repeat("n", 120), "1"), file("usr/z", "2"))
	lower, upper := compress(fakeos.Pack(file("gone", "")), gzipped), fakeos.Pack(file(".wh.gone", ""))
	return map[string][]byte{
		"plain": plain, "gzip": compress(plain, gzipped),
		"zstd":        compress(plain, func(w io.Writer) io.WriteCloser { return ocitest.Must(zstd.NewWriter(w)) }),
		"xz":          compress(plain, func(w io.Writer) io.WriteCloser { return ocitest.Must(xz.NewWriter(w)) }),
		"OCI archive": fakeos.Pack(fakeos.Layout(fakeos.Image(rke2.ARM64, lower), fakeos.Image(rke2.AMD64, lower, plain, upper))...),
		"docker save": fakeos.Pack(file("manifest.json", `[{"Layers":["a","b","c"]}]`), file("a", string(lower)), file("b", string(plain)), file("c", string(upper))),
	}
}

func TestEveryFormGivesOneTreeUnlessItIsCut(t *testing.T) {
	t.Parallel()
	for name, data := range forms() {
		t.Run(name, func(t *testing.T) {
			base, err := openTar(t, data)
			if err != nil {
				t.Fatal(err)
			}
			if got := list(base.Root); got != "usr/ usr/"+strings.Repeat("n", 120)+"=1 usr/z=2" {
				t.Error(got)
			}
			for _, size := range []int{3, len(data) / 2, len(data) - 3, len(data) - 1024} {
				if size > 0 {
					_, err := openTar(t, data[:size])
					expect.Error(t, err, failure.Input, "not a complete tar")
				}
			}
		})
	}
}

func TestBadMembersAreRefused(t *testing.T) {
	t.Parallel()
	var huge bytes.Buffer
	ocitest.Must(0, tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "a", Size: 65 << 30}))
	for want, data := range map[string][]byte{
		"256 directories deep": fakeos.Pack(file(strings.Repeat("a/", 300)+"b", "")),
		"255 bytes":            fakeos.Pack(file(strings.Repeat("a", 256), "")),
		"64 GiB":               huge.Bytes(),
		"hard link":            fakeos.Pack(dir("a"), hard("b", "a")),
		"too many levels":      fakeos.Pack(link("a", "a"), file("a/b", "")),
		"not a directory":      fakeos.Pack(file("a", ""), file("a/b", "")),
	} {
		_, err := openTar(t, data)
		expect.Error(t, err, failure.Input, "base.tar", want)
	}
}

func TestATarThatChangesCannotBeRead(t *testing.T) {
	t.Parallel()
	path := save(t, fakeos.Pack(file("a", "1")))
	base := ocitest.Must(openPath(t, path))
	ocitest.Must(0, os.WriteFile(path, fakeos.Pack(file("a", "2"), file("b", "")), 0o644))
	if data, err := base.Root.ReadFile("a"); !errors.Is(err, failure.Verification) {
		t.Errorf("read %q, %v", data, err)
	}
}

func FuzzOpen(f *testing.F) {
	for _, data := range forms() {
		f.Add(data)
	}
	f.Add(fakeos.Pack(link("opt", "var/opt"), link("var/opt", "."), hard("a", "opt"), dir("usr")))
	f.Fuzz(func(t *testing.T, data []byte) {
		base, err := openTar(t, data)
		if _, known := failure.KindOf(err); err != nil && !known {
			t.Errorf("an error of no kind: %v", err)
		}
		if err != nil {
			return
		}
		if err := base.Root.Walk(func(name string, node *fstree.Node) error {
			if base.Root.Lstat(name) != node {
				return fmt.Errorf("%q does not lead to its node", name)
			}
			return nil
		}); err != nil {
			t.Error(err)
		}
	})
}
