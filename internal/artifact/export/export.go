package export

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// Export is an opened export. It implements oci.Local and oci.Partial.
type Export struct {
	*oci.View
	// Base is nil unless the export is a delta.
	Base *Base

	archive *archive
	carried map[store.Digest]bool
	// joined maps each omitted blob that Join has found to the base that holds it.
	joined map[store.Digest]oci.Source
	pipe   *scanner
	// patch is nil unless the export is a patch, and patched has the layers that it replaces.
	patch   *patchNote
	patched map[store.Digest]bool
}

func newExport(a *archive, n *note) (*Export, error) {
	view, err := oci.NewView(a)
	if err != nil {
		return nil, errors.Join(err, a.content.Close())
	}
	e := &Export{View: view, archive: a, carried: map[store.Digest]bool{}, joined: map[store.Digest]oci.Source{}}
	if n != nil {
		e.Base = n.Base
		for _, digest := range slices.Concat(n.Head, n.Layers) {
			e.carried[digest] = true
		}
	}
	if n != nil && n.Patch != nil {
		e.patch, e.patched = n.Patch, map[store.Digest]bool{}
		for _, digest := range n.Patch.Replaces {
			e.patched[digest] = true
		}
	}
	return e, nil
}

// Close releases the files.
func (e *Export) Close() error { return e.archive.content.Close() }

// Attach refuses, since an export is never changed in place.
func (e *Export) Attach(context.Context, oci.Signature) error {
	return failure.Input.Errorf("%s is an export, which is never changed; sign the bundle and export it again, or import it and sign the directory", e.archive.path)
}

// Join lets a delta read the blobs that it leaves out from the artifact at root in base.
func (e *Export) Join(ctx context.Context, base oci.Source, root oci.Descriptor) error {
	graph, err := oci.Walk(ctx, base, root)
	for _, m := range graph.Manifests {
		graph.Blobs = append(graph.Blobs, m.Descriptor)
	}
	for _, d := range graph.Blobs {
		if e.Omits(d.Digest) && !oci.Omits(base, d.Digest) {
			e.joined[d.Digest] = base
		}
	}
	return err
}

// Omits implements oci.Partial.
func (e *Export) Omits(d store.Digest) bool {
	return e.Base != nil && !e.carried[d] && e.joined[d] == nil
}

// ErrNeedsBase is wrapped by the error for reading what a delta leaves out.
var ErrNeedsBase = errors.New("as its base")

// Needs implements oci.Partial.
func (e *Export) Needs(missing []oci.Descriptor) error {
	if !slices.ContainsFunc(missing, func(d oci.Descriptor) bool { return !e.patched[d.Digest] }) {
		return errPatch(e.archive.path)
	}
	missing = slices.DeleteFunc(slices.Clone(missing), func(d oci.Descriptor) bool { return e.patched[d.Digest] })
	what := "the blob " + missing[0].Name()
	if len(missing) > 1 {
		what = bytesize.Size(oci.TotalSize(missing)) + " of omitted blobs, starting with " + what
	}
	kind := "a delta"
	if e.patch != nil {
		kind = "a patch"
	}
	return failure.Input.Errorf("%s is %s, and needs %s %w, for %s", e.archive.path, kind, e.Base, ErrNeedsBase, what)
}

// Open implements oci.Source.
func (e *Export) Open(ctx context.Context, d oci.Descriptor) (io.ReadCloser, error) {
	if base := e.joined[d.Digest]; base != nil {
		return oci.OpenRequired(ctx, base, d)
	}
	if e.Omits(d.Digest) {
		return nil, e.Needs([]oci.Descriptor{d})
	}
	return e.View.Open(ctx, d)
}

// Section implements oci.Local, for the blobs that the export itself carries.
func (e *Export) Section(d oci.Descriptor) (oci.Section, error) {
	if e.Base != nil && !e.carried[d.Digest] {
		return nil, e.Needs([]oci.Descriptor{d})
	}
	return e.View.Section(d)
}
