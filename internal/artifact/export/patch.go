package export

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/pkg/store"
)

const patchFile = "bundler-patch"

// Patch is a file of recipes that a delta carries in place of some layers.
type Patch struct {
	Content  *io.SectionReader
	Replaces map[store.Digest]bool
}

// patchNote describes the tar's last member. Like the rest of the note, it is not signed.
type patchNote struct {
	store.Blob
	Replaces []store.Digest `json:"replaces"`
}

func (p *Patch) note(ctx context.Context) (*patchNote, error) {
	var hasher store.Hasher
	_, err := io.Copy(&hasher, p.reader(ctx))
	return &patchNote{hasher.Blob(), slices.Sorted(maps.Keys(p.Replaces))}, err
}

func (p *Patch) reader(ctx context.Context) io.Reader {
	return stream.Section(ctx, p.Content, p.Content.Size())
}

// Patched reports whether src is a patch that carries recipes in place of a layer. It then also omits the layer.
func Patched(src oci.Source, layer store.Digest) bool {
	e, ok := src.(*Export)
	return ok && e.patched[layer] && e.Omits(layer)
}

// PatchOf checks every byte of the patch that src carries, and opens it. It returns nil if src carries none.
func PatchOf(ctx context.Context, src oci.Source) (*patch.Patch, error) {
	e, ok := src.(*Export)
	if !ok || e.patch == nil {
		return nil, nil
	}
	content, err := e.checkedPatch(ctx)
	if err != nil {
		return nil, err
	}
	return patch.Open(content)
}

func (e *Export) checkedPatch(ctx context.Context) (*io.SectionReader, error) {
	m := e.archive.members[patchFile]
	content := io.NewSectionReader(e.archive.content, m.offset, m.size)
	if _, err := io.Copy(io.Discard, store.Verify(stream.Section(ctx, content, m.size), e.patch.Blob)); err != nil {
		if ctx.Err() != nil {
			return nil, err
		}
		return nil, e.archive.explain(failure.Verification.Errorf("%s is damaged: %w", e.archive.Name(patchFile), err))
	}
	return content, nil
}

// SinceOf returns what makes an export of src the same delta or patch as src is. It returns nil if src is whole.
func SinceOf(ctx context.Context, src oci.Source) (_ *Since, err error) {
	e, ok := src.(*Export)
	if !ok || e.Base == nil {
		return nil, nil
	}
	since := &Since{Base: *e.Base, Holds: func(d store.Digest) bool { return e.Omits(d) && !e.patched[d] }}
	if e.patch != nil {
		since.Patch = &Patch{Replaces: e.patched}
		since.Patch.Content, err = e.checkedPatch(ctx)
	}
	return since, err
}

// RefusePatch fails if src is a patch, for a command that needs the layers as they were signed.
func RefusePatch(src oci.Source) error {
	if e, ok := src.(*Export); ok && e.patch != nil {
		return errPatch(e.archive.path)
	}
	return nil
}

func errPatch(name string) error {
	return failure.Input.Errorf("%s is a patch, which only a node can install, since it does not hold upstream's files byte for byte; export it again without --patch", name)
}
