package update

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// jobs is the number of chunks in flight. They mostly wait for I/O, so it does not depend on the number of cores.
const jobs = 6

// Writer adds an update to a layout. The same input gives the same digest.
type Writer struct {
	layout *oci.Writer
	index  oci.Index
	// written has the digests of the chunks so far. A root repeats each layer that its images share.
	written sync.Map
}

// NewWriter starts an update that has no architecture yet.
func NewWriter(layout *oci.Writer) *Writer {
	return &Writer{layout: layout, index: oci.Index{SchemaVersion: 2, MediaType: oci.MediaTypeIndex, ArtifactType: ArtifactType}}
}

// Add writes one architecture: its root filesystem without the hash tree, and its kernel image.
// It fills in the config's Version and Image, and drops from Settings what an update does not carry.
func (w *Writer) Add(ctx context.Context, c Config, root, image io.Reader) error {
	var whole store.Hasher
	rootChunks, err := w.putChunks(ctx, rootChunkType, root)
	if err != nil {
		return fmt.Errorf("adding the root to the update: %w", err)
	}
	imageChunks, err := w.putChunks(ctx, imageChunkType, io.TeeReader(image, &whole))
	if err != nil {
		return fmt.Errorf("adding the kernel image to the update: %w", err)
	}
	c.Settings.RPM, c.Settings.Entries = nil, nil
	if c.Settings.Sites == nil {
		c.Settings.Images = nil
	}
	c.Version, c.Image = c.neededVersion(), whole.Blob()
	if err := c.check(oci.TotalSize(rootChunks), oci.TotalSize(imageChunks)); err != nil {
		return failure.Input.Errorf("the update for %s would be invalid: %w", c.Arch, err)
	}
	chunks := slices.Concat(rootChunks, imageChunks)
	if len(chunks) > maxChunks {
		return failure.Input.Errorf("a root of %s makes %d chunks, and an update holds %d; move images or files out of the profile", bytesize.Size(oci.TotalSize(rootChunks)), len(chunks), maxChunks)
	}
	config, err := w.layout.PutJSON(configType, c, maxConfigSize)
	if err != nil {
		return err
	}
	for layers := range slices.Chunk(chunks, chunksPerManifest) {
		manifest := oci.Manifest{SchemaVersion: 2, MediaType: oci.MediaTypeManifest, ArtifactType: ArtifactType, Config: config, Layers: layers}
		listed, err := w.layout.PutJSON(oci.MediaTypeManifest, manifest, oci.MaxManifestSize)
		if err != nil {
			return err
		}
		listed.ArtifactType, listed.Platform = ArtifactType, &oci.Platform{OS: "linux", Architecture: string(c.Arch)}
		w.index.Manifests = append(w.index.Manifests, listed)
	}
	w.index.Annotations = map[string]string{oci.AnnotationTitle: c.Name}
	return nil
}

// Finish returns the index, for the layout's Commit.
func (w *Writer) Finish() (oci.Descriptor, error) {
	root, err := w.layout.PutJSON(oci.MediaTypeIndex, w.index, oci.MaxManifestSize)
	root.ArtifactType = ArtifactType
	return root, err
}

func (w *Writer) putChunks(ctx context.Context, mediaType string, r io.Reader) ([]oci.Descriptor, error) {
	var pending []*oci.Descriptor
	group, running := errgroup.WithContext(ctx)
	free := make(chan []byte, jobs)
	for range jobs {
		free <- nil
	}
	cutErr := eachChunk(running, r, func(_ int64, chunk []byte) error {
		d, data := new(oci.Descriptor), <-free
		data = append(data[:0], chunk...)
		pending = append(pending, d)
		group.Go(func() error {
			defer func() { free <- data }()
			*d = oci.Describe(mediaType, data)
			if _, repeated := w.written.LoadOrStore(d.Digest, true); repeated {
				return nil
			}
			return w.layout.Add(d.Digest, bytes.NewReader(data))
		})
		return nil
	})
	if err := cmp.Or(group.Wait(), cutErr); err != nil {
		return nil, err
	}
	chunks := make([]oci.Descriptor, len(pending))
	for i, d := range pending {
		chunks[i] = *d
	}
	return chunks, nil
}
