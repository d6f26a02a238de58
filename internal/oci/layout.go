package oci

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/pkg/store"
)

const (
	indexFile     = "index.json"
	markerFile    = "oci-layout"
	blobsDir      = "blobs/sha256"
	layoutVersion = "1.0.0"
	maxIndexSize  = 16 << 20
)

// ErrNoMatch reports that a layout does not hold what was asked for.
var ErrNoMatch = errors.New("no match")

// Layout is an OCI image layout in a folder. Only Attach writes to it.
type Layout struct {
	dir string
}

// OpenLayout checks that dir is an OCI layout. If dir or its oci-layout file is
// absent, the error matches fs.ErrNotExist.
func OpenLayout(dir string) (*Layout, error) {
	var marker struct {
		Version string `json:"imageLayoutVersion"`
	}
	if err := readMetadata(filepath.Join(dir, markerFile), &marker); err != nil {
		return nil, failure.Input.Mark(fmt.Errorf("%s is not an OCI layout: %w", dir, err))
	}
	if marker.Version != layoutVersion {
		return nil, failure.Verification.Errorf("%s has layout version %.20q, not %s: it is damaged, or needs a newer bundler", dir, marker.Version, layoutVersion)
	}
	l := &Layout{dir: dir}
	if _, err := l.index(); err != nil {
		return nil, err
	}
	return l, nil
}

// index is read at every use, so that signatures added since are seen.
func (l *Layout) index() (Index, error) {
	var index Index
	path := filepath.Join(l.dir, indexFile)
	if err := readMetadata(path, &index); errors.Is(err, fs.ErrNotExist) {
		return Index{}, failure.Verification.Errorf("%s is missing; copy the layout again", path)
	} else if err != nil {
		return Index{}, failure.Input.Mark(err)
	}
	if index.SchemaVersion != 2 {
		return Index{}, failure.Verification.Errorf("%s is damaged: its schemaVersion is not 2", path)
	}
	for _, d := range index.Manifests {
		if err := d.Check(); err != nil {
			return Index{}, fmt.Errorf("%s: %w", path, err)
		}
	}
	return index, nil
}

func readMetadata[T any](path string, into *T) error {
	file, size, err := openRegular(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if size > maxIndexSize {
		return failure.Verification.Errorf("%s is over the limit of %d MiB", path, maxIndexSize>>20)
	}
	data, err := io.ReadAll(io.LimitReader(file, size))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return failure.Verification.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

// openRegular refuses links, pipes and devices, which could hang the reader or have effects when opened.
func openRegular(path string) (*os.File, int64, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, failure.Verification.Errorf("%s is not a regular file", path)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	return file, info.Size(), err
}

// BlobPath returns where the layout in dir keeps d.
func BlobPath(dir string, d store.Digest) string { return filepath.Join(dir, blobsDir, d.Hex()) }

// Open implements Source.
func (l *Layout) Open(ctx context.Context, d Descriptor) (io.ReadCloser, error) {
	if err := cmp.Or(ctx.Err(), d.Check()); err != nil {
		return nil, err
	}
	path := BlobPath(l.dir, d.Digest)
	file, size, err := openRegular(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, failure.Verification.Errorf("%s is missing from %s: %w; copy the bundle again", d.Name(), l.dir, fs.ErrNotExist)
	case err != nil:
		return nil, failure.Input.Mark(err)
	case size != d.Size:
		_ = file.Close()
		return nil, fmt.Errorf("%s: %w", path, &store.MismatchError{Want: d.Blob(), Got: store.Blob{Size: size}})
	}
	if title := d.Annotations[AnnotationTitle]; title != "" {
		path = fmt.Sprintf("%s (%.200q)", path, title)
	}
	return Verified(ctx, file, d.Blob(), path), nil
}

// Signatures implements Source. It reads every listed manifest, since only the
// manifest says what it refers to, and fails if one is damaged.
func (l *Layout) Signatures(ctx context.Context, subject Descriptor) ([]Descriptor, error) {
	index, err := l.index()
	if err != nil {
		return nil, err
	}
	var found []Descriptor
	read := map[store.Digest]bool{subject.Digest: true}
	for _, d := range index.Manifests {
		if hasTag(d, LegacyTag(subject.Digest)) {
			found = append(found, d)
			continue
		}
		if read[d.Digest] || !d.IsManifest() {
			continue
		}
		read[d.Digest] = true
		data, err := ReadAll(ctx, l, d, MaxManifestSize)
		if err != nil {
			return nil, err
		}
		var referrer struct {
			Subject Descriptor `json:"subject"`
		}
		if json.Unmarshal(data, &referrer) == nil && referrer.Subject.Digest == subject.Digest {
			found = append(found, d)
		}
	}
	return found, nil
}

// hasTag also takes the whole reference that containerd writes in place of a tag.
func hasTag(d Descriptor, tag string) bool {
	name := d.Annotations[AnnotationRefName]
	return name == tag || strings.HasSuffix(name, ":"+tag)
}

func selects(selector string, d Descriptor) bool {
	return selector == "" || selector == string(d.Digest) || hasTag(d, selector)
}

// Find returns the one index of artifactType. selector, a tag or a digest, is
// needed only when the layout holds several.
func (l *Layout) Find(ctx context.Context, artifactType, selector string) (Descriptor, error) {
	index, err := l.index()
	if err != nil {
		return Descriptor{}, err
	}
	var found []Descriptor
	var names []string
	for _, d := range index.Manifests {
		if !d.IsIndex() || !selects(selector, d) || d.ArtifactType != "" && d.ArtifactType != artifactType {
			continue
		}
		inside, err := ReadJSON[Index](ctx, l, d, MaxManifestSize)
		if err != nil {
			return Descriptor{}, err
		}
		if inside.ArtifactType != artifactType {
			continue
		}
		names = append(names, label(d))
		if !slices.ContainsFunc(found, func(f Descriptor) bool { return f.Digest == d.Digest }) {
			found = append(found, Descriptor{MediaType: d.MediaType, ArtifactType: artifactType, Digest: d.Digest, Size: d.Size})
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return Descriptor{}, failure.Input.Errorf("%s holds %d bundles; choose one by tag or digest: %s", l.dir, len(found), strings.Join(names, ", "))
	case selector != "":
		return Descriptor{}, failure.Input.Errorf("%s: %w: it holds no bundle called %q%s", l.dir, ErrNoMatch, selector, tagList(index))
	}
	return Descriptor{}, failure.Input.Errorf("%s: %w: it is an OCI layout, but holds no bundle (an index of type %s)", l.dir, ErrNoMatch, artifactType)
}

// Resolve returns the manifest or index, of any type, that has a tag or a digest.
func (l *Layout) Resolve(ctx context.Context, selector string) (Descriptor, error) {
	index, err := l.index()
	if err != nil {
		return Descriptor{}, err
	}
	for _, d := range index.Manifests {
		if selector != "" && selects(selector, d) {
			d.Annotations = nil
			return d, nil
		}
	}
	// The children of an index need not be listed.
	if digest, err := store.ParseDigest(selector); err == nil {
		if info, err := os.Lstat(BlobPath(l.dir, digest)); err == nil {
			d := Descriptor{Digest: digest, Size: info.Size()}
			inside, err := ReadJSON[node](ctx, l, d, MaxManifestSize)
			d.MediaType = inside.mediaType()
			return d, err
		}
	}
	return Descriptor{}, failure.Input.Errorf("%s: %w: it holds nothing called %q%s", l.dir, ErrNoMatch, selector, tagList(index))
}

func label(d Descriptor) string {
	if tag := d.Annotations[AnnotationRefName]; tag != "" {
		return fmt.Sprintf("%.200q (%s)", tag, d.Digest)
	}
	return string(d.Digest)
}

func tagList(index Index) string {
	const most = 20
	var tags []string
	for _, d := range index.Manifests {
		if tag := d.Annotations[AnnotationRefName]; tag != "" && len(tags) < most {
			tags = append(tags, fmt.Sprintf("%.200q", tag))
		}
	}
	if len(tags) == 0 {
		return ""
	}
	return "; its tags include " + strings.Join(tags, ", ")
}
