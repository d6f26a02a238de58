package oci

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// The two files at the top of a layout.
const (
	IndexFile  = v1.ImageIndexFile
	MarkerFile = v1.ImageLayoutFile
)

// Marker is the content of MarkerFile.
const Marker = `{"imageLayoutVersion":"` + v1.ImageLayoutVersion + `"}`

const (
	blobsDir     = "blobs/sha256"
	maxIndexSize = 16 << 20
)

// ErrNoMatch reports that a layout does not hold what was asked for.
var ErrNoMatch = errors.New("no match")

// Medium holds the files of a layout, by their paths within it.
type Medium interface {
	// Open returns a regular file and its size.
	Open(name string) (Section, int64, error)
	// Name identifies a file in messages, or the whole layout if name is empty.
	Name(name string) string
	// Explain adds what the medium knows about the cause of an error, such as which part of an export is damaged.
	Explain(damage error) error
}

// Section is content that has not been verified, and that can be read from any offset.
type Section interface {
	io.ReadSeekCloser
	io.ReaderAt
}

// Local is a Source on this machine.
type Local interface {
	Source
	// Section opens content, having checked only its size.
	Section(d Descriptor) (Section, error)
}

// View reads an OCI image layout, wherever its files are.
type View struct {
	medium Medium
}

// NewView checks that medium holds an OCI layout. If its oci-layout file is absent, the error matches fs.ErrNotExist.
func NewView(medium Medium) (*View, error) {
	var marker v1.ImageLayout
	if err := readMetadata(medium, MarkerFile, &marker); err != nil {
		return nil, failure.Input.Mark(fmt.Errorf("%s is not an OCI layout: %w", medium.Name(""), err))
	}
	if marker.Version != v1.ImageLayoutVersion {
		return nil, failure.Verification.Errorf("%s has layout version %.20q, not %s: it is damaged, or needs a newer bundler", medium.Name(""), marker.Version, v1.ImageLayoutVersion)
	}
	l := &View{medium}
	if _, err := l.index(); err != nil {
		return nil, err
	}
	return l, nil
}

// index reads index.json on every call, so that newly added signatures are seen.
func (l *View) index() (Index, error) {
	var index Index
	path := l.medium.Name(IndexFile)
	if err := readMetadata(l.medium, IndexFile, &index); errors.Is(err, fs.ErrNotExist) {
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

func readMetadata[T any](medium Medium, name string, into *T) error {
	file, size, err := medium.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if size > maxIndexSize {
		return failure.Verification.Errorf("%s is over the limit of %d MiB", medium.Name(name), maxIndexSize>>20)
	}
	data, err := io.ReadAll(io.LimitReader(file, size))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return failure.Verification.Errorf("%s is damaged: %w", medium.Name(name), err)
	}
	return nil
}

// BlobName returns the path of d within a layout.
func BlobName(d store.Digest) string { return blobsDir + "/" + d.Hex() }

// Section implements Local.
func (l *View) Section(d Descriptor) (Section, error) {
	if err := d.Check(); err != nil {
		return nil, err
	}
	file, size, err := l.medium.Open(BlobName(d.Digest))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, failure.Verification.Errorf("%s is missing from %s: %w; copy the bundle again", d.Name(), l.medium.Name(""), fs.ErrNotExist)
	case err != nil:
		return nil, failure.Input.Mark(err)
	case size != d.Size:
		_ = file.Close()
		return nil, fmt.Errorf("%s: %w", l.medium.Name(BlobName(d.Digest)), &store.MismatchError{Want: d.Blob(), Got: store.Blob{Size: size}})
	}
	return file, nil
}

// Open implements Source.
func (l *View) Open(ctx context.Context, d Descriptor) (io.ReadCloser, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	file, err := l.Section(d)
	if err != nil {
		return nil, err
	}
	path := l.medium.Name(BlobName(d.Digest))
	if title := d.Annotations[AnnotationTitle]; title != "" {
		path = fmt.Sprintf("%s (%.200q)", path, title)
	}
	return explained{Verified(ctx, file, d.Blob(), path), l.medium}, nil
}

type explained struct {
	io.ReadCloser
	medium Medium
}

func (e explained) Read(p []byte) (int, error) {
	n, err := e.ReadCloser.Read(p)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable || errors.Is(err, failure.Verification) {
		err = e.medium.Explain(err)
	}
	return n, err
}

// Signatures implements Source. It reads every listed manifest, since only the
// manifest says what it refers to, and fails if one is damaged.
func (l *View) Signatures(ctx context.Context, subject Descriptor) ([]Descriptor, error) {
	index, err := l.index()
	if err != nil {
		return nil, err
	}
	var found []Descriptor
	read := map[store.Digest]bool{subject.Digest: true}
	for _, d := range index.Manifests {
		if slices.ContainsFunc(LegacyTags(subject.Digest), func(tag string) bool { return hasTag(d, tag) }) {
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

// hasTag also accepts the full reference that containerd writes in place of a tag.
func hasTag(d Descriptor, tag string) bool {
	name := d.Annotations[AnnotationRefName]
	return name == tag || strings.HasSuffix(name, ":"+tag)
}

func selects(selector string, d Descriptor) bool {
	return selector == "" || selector == string(d.Digest) || hasTag(d, selector)
}

// Find returns the one index of artifactType. selector, a tag or a digest, is
// needed only when the layout holds several.
func (l *View) Find(ctx context.Context, artifactType, selector string) (Descriptor, error) {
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
		names = append(names, d.describeBy(AnnotationRefName))
		if !slices.ContainsFunc(found, func(f Descriptor) bool { return f.Digest == d.Digest }) {
			found = append(found, Descriptor{MediaType: d.MediaType, ArtifactType: artifactType, Digest: d.Digest, Size: d.Size})
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return Descriptor{}, failure.Input.Errorf("%s holds %d bundles; choose one by tag or digest: %s", l.medium.Name(""), len(found), strings.Join(names, ", "))
	case selector != "":
		return Descriptor{}, failure.Input.Errorf("%s: %w: it holds no bundle called %q%s", l.medium.Name(""), ErrNoMatch, selector, tagList(index))
	}
	return Descriptor{}, failure.Input.Errorf("%s: %w: it is an OCI layout, but holds no bundle (an index of type %s)", l.medium.Name(""), ErrNoMatch, artifactType)
}

// Resolve returns the manifest or index, of any type, that has a tag or a digest.
func (l *View) Resolve(ctx context.Context, selector string) (Descriptor, error) {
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
	// A digest may also name the child of an index, which index.json need not list.
	if digest, err := store.ParseDigest(selector); err == nil {
		if file, size, err := l.medium.Open(BlobName(digest)); err == nil {
			defer file.Close()
			d := Descriptor{Digest: digest, Size: size}
			inside, err := ReadJSON[Node](ctx, l, d, MaxManifestSize)
			d.MediaType = inside.mediaType()
			return d, err
		}
	}
	return Descriptor{}, failure.Input.Errorf("%s: %w: it holds nothing called %q%s", l.medium.Name(""), ErrNoMatch, selector, tagList(index))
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
