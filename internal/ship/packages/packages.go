// Package packages lists the software inside a bundle's images and programs, and inside a disk's root, by running syft.
// It writes the lists to a directory, and attaches them to their artifact.
package packages

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/derived"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Scanner lists packages. It is not safe for concurrent use, since syft uses every core by itself.
type Scanner struct {
	syft  syft
	cache *store.Store
	work  *oci.Scratch
	stepf func(format string, args ...any)
}

// NewScanner finds syft. Images are unpacked below dir, and results are kept in cache.
func NewScanner(ctx context.Context, cache *store.Store, dir string, stepf func(string, ...any)) (*Scanner, error) {
	work, err := oci.NewScratch(dir)
	if err != nil {
		return nil, failure.Input.Errorf("images need a directory to be unpacked in: %w; name one with --scratch-dir", err)
	}
	s := &Scanner{cache: cache, work: work, stepf: stepf}
	if s.syft, err = findSyft(ctx, work.Dir); err != nil {
		_ = work.Close()
		return nil, err
	}
	return s, nil
}

// Close removes what was unpacked.
func (s *Scanner) Close() error { return s.work.Close() }

// Scan returns the documents of a bundle or an update, for one architecture or, if only is "", for all.
func (s *Scanner) Scan(ctx context.Context, a artifact.Artifact, only rke2.Arch) (docs []Document, err error) {
	scan := s.bundle
	if a.Kind == artifact.KindUpdate {
		scan = s.update
	}
	docs, err = scan(ctx, a, only)
	if failure.NoSpace(err) {
		err = fmt.Errorf("%w; name a larger directory with --scratch-dir", err)
	}
	return docs, err
}

// chosen returns the architectures to scan. It keeps one that the artifact lacks, for the error that reading it gives.
func chosen(all []rke2.Arch, only rke2.Arch) []rke2.Arch {
	if only != "" {
		return []rke2.Arch{only}
	}
	return all
}

// tag names a result in the cache. content is a digest that covers every byte that syft is shown.
func (s *Scanner) tag(content store.Digest) string {
	return "packages/" + store.BlobOf([]byte(s.syft.version+settings)).Digest.Short() + "/" + string(content)
}

// cached returns what syft found in some content before.
func (s *Scanner) cached(content store.Digest) ([]byte, bool) {
	digest, ok := s.cache.Tag(s.tag(content))
	if !ok {
		return nil, false
	}
	found, err := s.cache.Read(digest, maxDocument)
	return found, err == nil
}

// examine runs syft on one manifest of a layout that has its blobs, and caches the result as that for content.
func (s *Scanner) examine(ctx context.Context, l layout, manifest oci.Content, content store.Digest, title string) ([]byte, error) {
	s.stepf("listing the packages in %s", title)
	if err := l.point(manifest); err != nil {
		return nil, err
	}
	found, err := s.syft.scan(ctx, string(l))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", title, err)
	}
	// A cache that cannot be written only costs the next run its time.
	if blob, err := derived.Put(s.cache, found); err == nil {
		_ = s.cache.SetTag(s.tag(content), blob.Digest)
	}
	return found, nil
}

// inLayout calls use with an empty layout, which it removes afterwards.
func (s *Scanner) inLayout(use func(layout) error) error {
	dir := filepath.Join(s.work.Dir, "layout")
	defer func() { _ = os.RemoveAll(dir) }() // what is left goes with the scratch directory
	if err := os.MkdirAll(filepath.Dir(oci.BlobPath(dir, store.BlobOf(nil).Digest)), 0o700); err != nil {
		return err
	}
	return use(layout(dir))
}
