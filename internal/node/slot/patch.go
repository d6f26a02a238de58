package slot

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path"

	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/pkg/store"
)

// withChunks finds or makes the chunks that an update leaves out, and calls do while they can be read. root is the
// running root's filesystem.
func (m *machine) withChunks(ctx context.Context, p *update.Platform, root *io.SectionReader, do func() error) error {
	var own []byte
	if e := m.entryOf(m.booted.Root); e != nil {
		own, _ = m.readImage(e) // a full update needs none of it, and any other says what it lacks
	}
	m.Stepf("Checking the update")
	image := io.NewSectionReader(bytes.NewReader(own), 0, int64(len(own)))
	if p.IsPatched() {
		w, err := m.workshop(p.Image.Size)
		if err != nil {
			return unchanged(err)
		}
		defer w.Kept.Close()
		blob := store.BlobOf(own)
		// The kernel image moves out of memory, which the patch needs.
		if image, err = w.Kept.Add(image); err != nil {
			return unchanged(err)
		}
		w.Running = map[store.Blob]io.ReaderAt{blob: image, {Digest: m.booted.Root.Hash, Size: root.Size()}: root}
		m.Stepf("Applying the patch")
		switch err := p.Rebuild(ctx, w); {
		case failure.NoSpace(err):
			return unchanged(fmt.Errorf("%w\nthe data partition filled up while the patch was applied; free some space, or bring an export made without --patch", err))
		case err != nil:
			return unchanged(err)
		}
	}
	if err := p.Borrow(ctx, root, image); err != nil {
		return unchanged(err)
	}
	return do()
}

// workshop opens scratch space on the data partition. Its files have no names, so not even kill -9 leaves any behind.
// It leaves spare bytes free, for what the upgrade stores while they are open.
func (m *machine) workshop(spare int64) (w update.Workshop, err error) {
	dir := recordDir
	for !m.disk.Has(dir) {
		dir = path.Dir(dir) // a dry run creates no directory
	}
	w.CheckSpace = func(size int64) error { return m.Host.CheckSpace(map[string]int64{dir: size + spare}) }
	if w.Dir, err = m.disk.Resolve(dir); err == nil {
		w.Kept, err = scratch.New(w.Dir)
	}
	return w, err
}
