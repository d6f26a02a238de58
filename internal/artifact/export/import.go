package export

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/store"
)

// Imported counts the bytes that were written, and those that the folder had already.
type Imported struct {
	Written, Kept int64
}

// Import makes dir a layout that holds root and its signatures. What a delta leaves
// out comes from the layout that was there. Every byte of src is hashed, even if
// dir has it, and dir is replaced only once all is whole.
func Import(ctx context.Context, src oci.Source, root oci.Descriptor, dir string, progress oci.Progress) (Imported, error) {
	graph, signatures, err := oci.WalkSigned(ctx, src, root)
	if err != nil {
		return Imported{}, err
	}
	w, err := oci.NewWriter(dir)
	if err != nil {
		return Imported{}, err
	}
	defer w.Abort()
	lacking, err := w.Keep(ctx, graph.Blobs)
	if err != nil {
		return Imported{}, err
	}
	if err := oci.Require(src, lacking); err != nil {
		return Imported{}, fmt.Errorf("%w\n%s does not hold that, or holds it damaged, and is unchanged; import the base into it first, name the base with --base, or bring a full export", err, dir)
	}

	var result Imported
	write := map[store.Digest]bool{}
	for _, d := range lacking {
		write[d.Digest] = true
		result.Written += d.Size
	}
	var read []oci.Descriptor
	var total int64
	for _, d := range graph.Blobs {
		if !write[d.Digest] {
			result.Kept += d.Size
		}
		if !oci.Omits(src, d.Digest) {
			read, total = append(read, d), total+d.Size
		}
	}
	meter := oci.NewMeter(total, progress)
	use := func(d oci.Descriptor, r io.Reader) error {
		if r = io.TeeReader(r, meter); write[d.Digest] {
			return w.Add(d.Digest, r)
		}
		_, err := io.Copy(io.Discard, r)
		return err
	}
	if e, ok := src.(*Export); ok && e.pipe != nil {
		if err := e.receive(ctx, read, use); err != nil {
			return Imported{}, err
		}
		read = slices.DeleteFunc(read, func(d oci.Descriptor) bool {
			_, inHead := e.archive.members[oci.BlobName(d.Digest)]
			return e.carried[d.Digest] && !inHead
		})
	}
	if err := oci.EachBlob(ctx, src, read, use); err != nil {
		return Imported{}, err
	}
	for _, m := range graph.Manifests {
		if _, err := w.Put(m.MediaType, m.Data); err != nil {
			return Imported{}, err
		}
		result.Written += m.Size
	}
	signatures, err = w.KeepSignatures(ctx, root, signatures)
	if err != nil {
		return Imported{}, err
	}
	return result, w.Commit(root, signatures)
}
