package export

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/store"
)

// Imported counts the bytes that were written, and those that the directory had already.
type Imported struct {
	Written, Kept int64
}

// Import makes dir a layout that holds root, its signatures and its attestations. What a delta leaves out comes from the
// layout that was there. Every byte of src is verified, even if dir has it already, before dir is replaced.
func Import(ctx context.Context, src oci.Source, root oci.Descriptor, dir string, progress oci.Progress) (Imported, error) {
	if err := RefusePatch(src); err != nil {
		return Imported{}, err
	}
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

	write := map[store.Digest]bool{}
	for _, d := range lacking {
		write[d.Digest] = true
	}
	result := Imported{
		Written: oci.TotalSize(lacking) + oci.TotalSize(graph.Manifests),
		Kept:    oci.TotalSize(graph.Blobs) - oci.TotalSize(lacking),
	}
	read := slices.DeleteFunc(slices.Clone(graph.Blobs), func(d oci.Descriptor) bool { return oci.Omits(src, d.Digest) })
	meter := oci.NewMeter(oci.TotalSize(read), progress)
	use := func(d oci.Descriptor, r io.Reader) error {
		r = io.TeeReader(r, meter)
		if write[d.Digest] {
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
	if err := w.PutAll(graph.Manifests); err != nil {
		return Imported{}, err
	}
	signatures, err = w.KeepSignatures(ctx, root, signatures)
	if err != nil {
		return Imported{}, err
	}
	return result, w.Commit(root, signatures)
}
