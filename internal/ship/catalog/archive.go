package catalog

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/store"
)

// Archive is a file from which a node imports images.
type Archive struct {
	platform *bundle.Platform
	entry    bundle.Entry
	// head is what the start of one of RKE2's archives says. Any other archive is known only once it has been scanned.
	head []listed

	// scanning is held by a search, and guards failed.
	scanning sync.Mutex
	failed   error

	mutex sync.Mutex
	found found
	// asked has the repositories that searches have been for.
	asked map[string]bool
}

// found is the result of a scan, and never changes. A later scan of the archive finds at least as much.
type found struct {
	scanned bool
	// unfinished has the repositories whose images a scan that stopped early did not reach.
	unfinished map[string]bool
	images     []Image
	// blobs has the configs and layers of images, and digests the content of each regular member, by name.
	blobs   map[store.Digest]oci.Descriptor
	digests map[string]store.Digest
	configs map[store.Digest][]byte
}

func (a *Archive) state() found {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.found
}

func (a *Archive) images() []Image { return a.state().images }

// isAssembled reports whether the archive's members are layers of the bundle, as those of add-ons' images are.
func (a *Archive) isAssembled() bool { return len(a.entry.Tar) > 0 }

// isRKE2s tells upstream's archives from the profile's files by the name that layout.ImageArchive gives them.
func (a *Archive) isRKE2s() bool {
	name := path.Base(a.entry.Path)
	return !a.isAssembled() && strings.HasPrefix(name, "rke2-images") && strings.Contains(name, "."+a.entry.Digest.Short()+".")
}

// read scans an archive that is one layer, all of it unless a search is given.
func (a *Archive) read(ctx context.Context, s *search) error {
	var held contents
	err := a.stream(ctx, func(r io.Reader) (err error) {
		held, err = scan(r, a.entry.Path, s)
		// Nothing is used before the archive's digest has been checked. A damaged layer also shows first as a bad archive,
		// and the mismatch is the better message.
		_, damaged := io.Copy(io.Discard, r)
		return cmp.Or(damaged, err)
	})
	if err != nil {
		return err
	}
	return a.record(held)
}

func (a *Archive) record(held contents) (err error) {
	f := found{scanned: true, unfinished: map[string]bool{}}
	for _, image := range a.head {
		if held.partial && !image.isIn(held) {
			f.unfinished[image.name.Repository] = true
		}
	}
	f.images, err = held.images(func(name imageref.Reference) bool { return f.unfinished[name.Repository] })
	if err != nil {
		return err
	}
	if !a.isAssembled() {
		f.locate(held)
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.found = f
	return nil
}

func (f *found) locate(held contents) {
	f.blobs, f.digests, f.configs = map[store.Digest]oci.Descriptor{}, map[string]store.Digest{}, map[store.Digest][]byte{}
	for name, m := range held.members {
		f.digests[name] = m.Digest
	}
	for _, image := range f.images {
		for _, d := range image.Blobs {
			f.blobs[d.Digest] = bare(d)
			if data, err := held.document(d.Blob()); err == nil {
				f.configs[d.Digest] = data
			}
		}
	}
}

func (a *Archive) stream(ctx context.Context, use func(io.Reader) error) error {
	return a.platform.Contents(ctx, []bundle.Entry{a.entry}, func(_ bundle.Entry, r io.Reader) error { return use(r) })
}

// describe names the archive in an error about its content.
func (a *Archive) describe(err error) error {
	if err == nil {
		return nil
	}
	return failure.Verification.Mark(fmt.Errorf("the bundle's image archive %.200q: %w", a.entry.Path, err))
}
