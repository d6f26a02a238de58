package catalog

import (
	"archive/tar"
	"context"
	"io"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/pkg/store"
)

// smallLayer is the size up to which a search copies a layer that nobody has asked for.
const smallLayer = 1 << 20

// Keep offers a layer that a scan is about to read. hint is probably its digest. Keep returns a nil writer to decline,
// and otherwise done is called with the true digest once the writer has had all of it.
type Keep func(hint store.Digest, size int64) (w io.Writer, done func(store.Digest))

// Preview checks the digest of every archive without unpacking RKE2's, and returns the repositories in those. Their
// images are unknown until a Search for them. It must have succeeded before the first Search.
func (all *Archives) Preview(ctx context.Context) (deferred []Origin, err error) {
	if err := all.preview(ctx, true); err != nil {
		return nil, err
	}
	for _, a := range all.list {
		for _, image := range a.head {
			deferred = append(deferred, Origin{image.name.Registry, image.name.Repository})
		}
	}
	return deferred, nil
}

// Search lists the images of the repositories that want accepts, from any registry. It scans only the archives that
// have some, and offers keep the layers that a pull is likely to need next. It is safe for concurrent use, and searches
// that overlap share a scan. An archive that fails once is not read again.
func (all *Archives) Search(ctx context.Context, want func(repository string) bool, keep Keep) (*Catalog, error) {
	var group errgroup.Group
	for _, a := range all.list {
		if repositories := a.ask(want); repositories != nil {
			group.Go(func() error { return all.reach(ctx, a, repositories, keep) })
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return all.catalog(func(a *Archive) (images []Image) {
		for _, image := range a.images() {
			if want(image.Repository) {
				images = append(images, image)
			}
		}
		return images
	})
}

// ask tells a scan, which may be running, of the wanted repositories in the archive's head, and returns them.
func (a *Archive) ask(want func(string) bool) (repositories []string) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for _, image := range a.head {
		if want(image.name.Repository) {
			a.asked[image.name.Repository], repositories = true, append(repositories, image.name.Repository)
		}
	}
	return repositories
}

func (a *Archive) askedFor() (images []listed) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(a.head), func(image listed) bool { return !a.asked[image.name.Repository] })
}

func (all *Archives) reach(ctx context.Context, a *Archive, repositories []string, keep Keep) error {
	a.scanning.Lock()
	defer a.scanning.Unlock()
	known := a.state()
	if known.scanned && !slices.ContainsFunc(repositories, func(name string) bool { return known.unfinished[name] }) {
		return nil
	}
	if a.failed != nil {
		return a.failed
	}
	if err := all.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer all.slots.Release(1)
	a.failed = a.describe(a.read(ctx, newSearch(a, keep, !known.scanned)))
	return a.failed
}

// search steers a scan by the archive's head. The methods of a nil search leave the scan alone.
type search struct {
	archive *Archive
	keep    Keep
	// users counts the images that have each layer, by its member's name.
	users   map[string]int
	mayStop bool
}

// newSearch lets only an archive's first scan stop early, so that pulling one image after another costs at most two.
// Members under blobs/ may belong to an OCI layout, whose index.json comes after them and decides the digests.
func newSearch(a *Archive, keep Keep, first bool) *search {
	s := &search{archive: a, keep: keep, users: map[string]int{}, mayStop: first}
	for _, image := range a.head {
		for _, layer := range image.Layers {
			s.users[path.Clean(layer)]++
		}
		s.mayStop = s.mayStop && !strings.HasPrefix(path.Clean(image.Config), "blobs/")
	}
	return s
}

// copy passes a member on to keep if it is a layer that has been asked for, is small, or is a base of several images.
func (s *search) copy(header *tar.Header, content io.Reader) (io.Reader, func(store.Digest)) {
	has := func(image listed) bool {
		return slices.ContainsFunc(image.Layers, func(layer string) bool { return path.Clean(layer) == header.Name })
	}
	if s != nil && s.users[header.Name] > 0 && (s.users[header.Name] > 1 || header.Size <= smallLayer || slices.ContainsFunc(s.archive.askedFor(), has)) {
		if w, done := s.keep(digestIn(header.Name), header.Size); w != nil {
			return io.TeeReader(content, w), done
		}
	}
	return content, func(store.Digest) {}
}

func (s *search) enough(c contents) bool {
	if s == nil || !s.mayStop {
		return false
	}
	missing := func(image listed) bool { return !image.isIn(c) }
	// If no image is left, the scan goes on to the end of the tar, which is near.
	return !slices.ContainsFunc(s.archive.askedFor(), missing) && slices.ContainsFunc(s.archive.head, missing)
}
