package updatetest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/dev/edits"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/disk/squashfs"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/ship/delta"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// System has a program for each place in which a disk keeps them: "rke2" is a file of the root, "archive" is in a
// repacked image archive, "layer" is in an add-on's gzip layer, "sparse" is in an uncompressed tar with a hole, "small"
// is in a fragment block, and "init" is in the initrd. Any other name is one more file of the root.
type System map[string][]byte

// NewSystem returns programs that make a root of under 2 MiB.
func NewSystem(random *rand.Rand) System {
	s := System{"small": edits.Program(random, 60<<10)}
	for _, name := range []string{"rke2", "archive", "layer", "sparse", "init"} {
		s[name] = edits.Program(random, 250<<10)
	}
	return s
}

// Rebuilt returns the system after a small change to the named programs, or to all.
func (s System) Rebuilt(random *rand.Rand, names ...string) System {
	next := maps.Clone(s)
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if names == nil || slices.Contains(names, name) {
			next[name] = edits.Rebuild(random, s[name])
		}
	}
	return next
}

// Part packs the system as a build does, for a bundler-node that follows this program's patches.
func (s System) Part(t testing.TB) (part Part) {
	t.Helper()
	root := fstree.Dir(0o755)
	for name, content := range s {
		root.Children[name] = fstree.File(0o755, content)
	}
	delete(root.Children, "init")
	for i := range 300 {
		root.Children[fmt.Sprint("text", i)] = fstree.File(0o644, bytes.Repeat(fmt.Appendln(nil, i), 150))
	}
	var layer bytes.Buffer
	packer := gzip.NewWriter(&layer)
	ocitest.Must(packer.Write(tarOf(s["layer"])))
	check(t, packer.Close())
	for name, content := range map[string][]byte{
		"archive": encode(t, patch.Archive, tarOf(tarOf(s["archive"]))),
		"layer":   tarOf(Bytes(1, 20<<10), layer.Bytes()),
		"sparse":  tarOf(make([]byte, 256<<10), s["sparse"]),
	} {
		root.Children[name] = fstree.File(0o644, content)
		root.Children[name].Packed = true
	}
	file := ocitest.Must(os.Create(filepath.Join(t.TempDir(), "root")))
	defer file.Close()
	ocitest.Must(squashfs.Write(t.Context(), file, root))
	part.Root = ocitest.Must(io.ReadAll(file))

	initrd := slices.Concat(cpioEntry("microcode", Bytes(4, 100<<10)), cpioEntry("TRAILER!!!", nil),
		encode(t, patch.Initrd, s["init"]), encode(t, patch.Initrd, Bytes(2, 30<<10)))
	part.Image = ocitest.Must(uki.Build(uki.Parts{Stub: fakeos.PE(rke2.AMD64), Kernel: Bytes(3, 30<<10), Initrd: initrd, Version: "6.1", Root: RootOf(t, part.Root)}))
	part.Config.Patches = &update.Patches{Version: patch.Version, Encoders: maps.Clone(fingerprints())}
	return part
}

var fingerprints = sync.OnceValue(func() map[patch.Encoder]store.Digest {
	all := map[patch.Encoder]store.Digest{}
	for _, e := range patch.Encoders() {
		all[e] = ocitest.Must(e.Fingerprint())
	}
	return all
})

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func encode(t testing.TB, e patch.Encoder, content []byte) []byte {
	var packed bytes.Buffer
	check(t, e.Encode(&packed, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}))
	return packed.Bytes()
}

// cpioEntry returns an entry in the "newc" format. The length of data must be a multiple of 4.
func cpioEntry(name string, data []byte) []byte {
	header := fmt.Appendf(nil, "070701%048x%08x%032x%08x%08x%s\x00", 0, len(data), 0, len(name)+1, 0, name)
	return slices.Concat(header, make([]byte, -len(header)&3), data)
}

func tarOf(members ...[]byte) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for i, content := range members {
		_ = w.WriteHeader(&tar.Header{Name: fmt.Sprint("member", i), Size: int64(len(content))})
		ocitest.Must(w.Write(content))
	}
	_ = w.Close()
	return out.Bytes()
}

// Patched is an update's patch, before it is exported.
type Patched struct {
	Content  []byte
	Replaces map[store.Digest]bool
	Warnings string

	next *update.Update
	base delta.Base
}

// Patch makes the patch from old to next.
func Patch(t testing.TB, old, next *update.Update) (*Patched, error) {
	p := &Patched{next: next, base: ocitest.Must(delta.OfUpdate(t.Context(), old, next))}
	warnf := func(format string, args ...any) { p.Warnings += fmt.Sprintf(format+"\n", args...) }
	var out bytes.Buffer
	replaces, err := delta.PatchUpdate(t.Context(), old, next, delta.PatchOptions{Dir: t.TempDir(), Holds: p.base.Holds, Stepf: t.Logf, Warnf: warnf}, &out)
	p.Content, p.Replaces = out.Bytes(), replaces
	return p, err
}

// Export returns the file of an export that carries the patch, and the update in it.
func (p *Patched) Export(t testing.TB) (string, *update.Update) {
	t.Helper()
	content := io.NewSectionReader(bytes.NewReader(p.Content), 0, int64(len(p.Content)))
	return exportSince(t, p.next, p.base, &export.Patch{Content: content, Replaces: p.Replaces})
}
