package resolve_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

var disk, lockedDisk = buildtest.Options{Disk: true}, buildtest.Options{Disk: true, Locked: true}

func edition(text string) []byte {
	return fakeos.Pack(append(fakeos.Members(rke2.AMD64), fakeos.File("usr/edition", 0o644, text))...)
}

func wantEdition(t *testing.T, p *buildtest.Project, options buildtest.Options, want string) *lock.Lock {
	t.Helper()
	pinned := ocitest.Must(p.Build(options)).Lock
	if got := ocitest.Must(ocitest.Must(p.OpenBase(pinned, rke2.AMD64)).Root.ReadFile("usr/edition")); string(got) != want {
		t.Errorf("the base is %q, want %q", got, want)
	}
	return pinned
}

func writeLayout(p *buildtest.Project, parts ...[]oci.Content) {
	p.Must(os.MkdirAll(filepath.Join(p.Dir, "base/blobs/sha256"), 0o755))
	for _, file := range fakeos.Layout(parts...) {
		p.Write("base/"+file.Name, file.Body)
	}
}

func TestALocalBaseIsPinned(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	for name, write := range map[string]func(*buildtest.Project, string){
		"tar":    func(p *buildtest.Project, text string) { p.Write("base", string(edition(text))) },
		"layout": func(p *buildtest.Project, text string) { writeLayout(p, fakeos.Image(rke2.AMD64, edition(text))) },
	} {
		t.Run(name, func(t *testing.T) {
			p := buildtest.New(t, smallest+"os: {base: base, login: none}")
			p.MustBuild()
			_, err := p.Build(disk)
			expect.Error(t, err, failure.Input, "os.base: there is no")

			write(p, "one")
			_, err = p.Build(lockedDisk)
			expect.Error(t, err, resolve.ErrStale)
			first, before := wantEdition(t, p, disk, "one"), lockText(p)
			wantEdition(t, p, lockedDisk, "one")

			p.Must(os.RemoveAll(filepath.Join(p.Dir, "base")))
			if _, err := p.Build(locked); err != nil || lockText(p) != before || !strings.Contains(before, name+`: "base"`) {
				t.Errorf("without the base: %v, and the lock\n%s", err, lockText(p))
			}

			write(p, strings.Repeat("two", 200))
			_, err = p.OpenBase(first, rke2.AMD64)
			expect.Error(t, err, failure.Verification, "--update os")
			_, err = p.Build(lockedDisk)
			expect.Error(t, err, resolve.ErrStale)
			wantEdition(t, p, disk, strings.Repeat("two", 200))
		})
	}
}

func TestALayoutMustHoldOneSoundImage(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a disk")
	}
	t.Parallel()
	p := buildtest.New(t, smallest+"os: {base: base, login: none}")
	one, two := fakeos.Image(rke2.AMD64, edition("one")), fakeos.Image(rke2.AMD64, edition("two"))
	writeLayout(p, one, two)
	_, err := p.Build(disk)
	expect.Error(t, err, failure.Input, "2 images for amd64")

	writeLayout(p, one)
	pinned := wantEdition(t, p, disk, "one")
	p.Write("base/blobs/sha256/"+store.BlobOf(edition("one")).Digest.Hex(), string(edition("two")))
	_, err = p.OpenBase(pinned, rke2.AMD64)
	expect.Error(t, err, failure.Verification, "layer 1")
}

func TestAnImageStaysPinnedAndOnlyADiskFetchesItsLayers(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	const ref = "example.com/os/base:1"
	p := buildtest.New(t, smallest+"os: {base: '"+ref+"', login: none}")
	p.Registry.Put(ref, fakeos.Image(rke2.AMD64, edition("one"))...)
	layer := store.BlobOf(edition("one")).Digest.Hex()
	if p.MustBuild(); p.Registry.Requests(layer) != 0 {
		t.Error("a bundle fetched the base's layer")
	}
	p.Registry.Put(ref, fakeos.Image(rke2.AMD64, edition("two"))...)
	if wantEdition(t, p, lockedDisk, "one"); p.Registry.Requests(layer) != 1 {
		t.Error("the layer was not fetched once")
	}
	wantEdition(t, p, buildtest.Options{Disk: true, Update: []string{resolve.PartOS}}, "two")

	p.Registry.Publish(ref, images.Spec{Arches: []string{"arm64"}})
	_, err := p.Build(buildtest.Options{Update: []string{resolve.PartOS}})
	expect.Error(t, err, failure.Input, "not built for amd64")

	index := p.Registry.Publish(ref, images.Spec{})
	pinned := ocitest.Must(p.Build(buildtest.Options{Update: []string{resolve.PartOS}})).Lock
	if base, err := p.OpenBase(pinned, rke2.AMD64); err != nil || len(base.Root.Children) == 0 || pinned.Platforms[rke2.AMD64].Base.Index != index {
		t.Errorf("an index: %v, and the lock\n%s", err, lockText(p))
	}
}

func TestADiskNeedsABase(t *testing.T) {
	t.Parallel()
	_, err := buildtest.New(t, smallest).Build(disk)
	expect.Error(t, err, failure.Input, "set os.base")
}
