package update

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/store"
)

const otherVersion = "this node runs another version, or holds that one damaged; bring a full export, or one made --since the update that it runs"

// place is where the node holds a chunk that the source leaves out.
type place struct {
	in     io.ReaderAt
	offset int64
}

// Borrow looks for the chunks that a delta leaves out in held: the node's running root filesystem and kernel image,
// each at its exact size. They must stay readable for WriteRoot and ReadImage. For a full export it reads nothing.
func (p *Platform) Borrow(ctx context.Context, held ...*io.SectionReader) error {
	wanted := map[store.Blob]bool{}
	for _, chunk := range p.lacking() {
		wanted[chunk.Blob()] = true
	}
	for _, section := range held {
		if len(wanted) == 0 {
			break
		}
		err := eachChunk(ctx, io.NewSectionReader(section, 0, section.Size()), func(offset int64, chunk []byte) error {
			if blob := store.BlobOf(chunk); wanted[blob] {
				p.borrowed[blob] = place{section, offset}
				delete(wanted, blob)
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("searching the running system for the chunks that the delta leaves out: %w", err)
		}
	}
	if err := oci.Require(p.source, p.lacking()); err != nil {
		return fmt.Errorf("%w\n%s", err, otherVersion)
	}
	return nil
}

// lacking lists the chunks that neither the source nor the node is known to have.
func (p *Platform) lacking() []oci.Descriptor {
	return slices.DeleteFunc(p.Chunks(), func(d oci.Descriptor) bool {
		_, found := p.borrowed[d.Blob()]
		return found || !oci.Omits(p.source, d.Digest)
	})
}
