package generation

import (
	"archive/tar"
	"context"
	"io"
	"os"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// extent is a byte range of a pooled file.
type extent struct {
	name         string
	offset, size int64
}

// borrow returns the source's platform, reading from the pool each layer of entries that a delta omits. The pool holds
// files and not layers, so a layer may be a member of an assembled archive, or the start or end of a manifest.
func (r *run) borrow(ctx context.Context, from source, entries []bundle.Entry) (*bundle.Platform, error) {
	delta, ok := from.bundle.Source.(oci.Partial)
	if !ok {
		return from.platform, nil
	}
	pool := &poolIndex{run: r}
	found, sought := map[store.Digest]extent{}, map[store.Digest]bool{}
	var missing []oci.Descriptor
	for _, entry := range entries {
		for _, digest := range entry.Layers() {
			if !delta.Omits(digest) || sought[digest] || export.Patched(delta, digest) {
				continue
			}
			sought[digest] = true
			layer := from.platform.Layer(digest)
			if found[digest], ok = pool.find(ctx, layer.Blob(), entry.Path); !ok {
				missing = append(missing, layer)
			}
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if len(missing) > 0 {
		return nil, r.explainLack(delta.Needs(missing))
	}
	return from.platform.Through(func(ctx context.Context, d oci.Descriptor) (io.ReadCloser, error) {
		if at, ok := found[d.Digest]; ok {
			return r.openExtent(ctx, at, d.Blob())
		}
		return delta.Open(ctx, d)
	}), nil
}

func (r *run) openExtent(ctx context.Context, at extent, blob store.Blob) (io.ReadCloser, error) {
	file, err := r.disk.Open(at.name)
	if err != nil {
		return nil, err
	}
	return oci.Verified(ctx, struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, at.offset, at.size), file}, blob, at.name), nil
}

// poolIndex knows where in the pool a layer may be.
type poolIndex struct {
	*run
	// members indexes the assembled archives' members by name. It is built on first use.
	members map[string][]extent
}

// find returns an extent that it has verified to hold the layer. path is the file that needs the layer.
func (p *poolIndex) find(ctx context.Context, layer store.Blob, path string) (extent, bool) {
	holds := func(at extent) bool {
		if at.size != layer.Size || at.offset < 0 {
			return false
		}
		content, err := p.openExtent(ctx, at, layer)
		if err != nil {
			return false
		}
		defer content.Close()
		_, err = io.Copy(io.Discard, content)
		return err == nil
	}
	places := []extent{{poolDir + "/" + layer.Digest.Hex(), 0, layer.Size}, {imagePoolDir + "/" + layer.Digest.Hex(), 0, layer.Size}}
	for _, name := range []string{oci.BlobName(layer.Digest), "manifest.json", oci.MarkerFile, oci.IndexFile} {
		places = append(places, p.archived()[name]...)
	}
	var others []extent
	for _, g := range p.state.generations() {
		for _, f := range g.kept() {
			ends := []extent{{f.pooled(), f.Size - layer.Size, layer.Size}, {f.pooled(), 0, layer.Size}}
			switch {
			case f.Size <= layer.Size || !rootdir.Beneath(f.Path, layout.ManifestsDir):
			case f.Path == path:
				places = append(places, ends...)
			default:
				others = append(others, ends...)
			}
		}
	}
	places = append(places, others...)
	if i := slices.IndexFunc(places, holds); i >= 0 {
		return places[i], true
	}
	return extent{}, false
}

func (p *poolIndex) archived() map[string][]extent {
	if p.members != nil {
		return p.members
	}
	p.members = map[string][]extent{}
	read := map[string]bool{}
	for _, g := range p.state.generations() {
		for _, f := range g.Files {
			if f.Recipe == "" || read[f.pooled()] {
				continue
			}
			read[f.pooled()] = true
			// An archive that is missing or damaged offers what can still be read of it.
			if file, err := p.disk.Open(f.pooled()); err == nil {
				p.list(file, f.pooled())
				_ = file.Close()
			}
		}
	}
	return p.members
}

func (p *poolIndex) list(file *os.File, name string) {
	for members := tar.NewReader(file); ; {
		header, err := members.Next()
		if err != nil {
			return
		}
		offset, _ := file.Seek(0, io.SeekCurrent)
		p.members[header.Name] = append(p.members[header.Name], extent{name, offset, header.Size})
	}
}
