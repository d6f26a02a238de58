package main

import (
	"archive/tar"
	"context"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/pkg/store"
)

// image is a container image, whose layers are still to be packed.
type image struct {
	Ref    string
	Layers []tarFile
}

func (i image) config(layers []store.Digest) ([]byte, error) {
	type (
		settings struct{ Labels map[string]string }
		rootFS   struct {
			Type    string         `json:"type"`
			DiffIDs []store.Digest `json:"diff_ids"`
		}
	)
	return json.Marshal(struct {
		Architecture string   `json:"architecture"`
		OS           string   `json:"os"`
		Config       settings `json:"config"`
		RootFS       rootFS   `json:"rootfs"`
	}{"amd64", "linux", settings{map[string]string{"image": i.Ref}}, rootFS{"layers", layers}})
}

// imageArchive is one of RKE2's archives of images.
type imageArchive struct {
	Images []image
	// Pulled lays it out as `crane pull` does, with gzip layers and manifest.json last.
	// Otherwise it has plain layers and manifest.json first, as upstream rearranges `docker save`.
	Pulled bool
}

// stored is a member of an image archive.
type stored struct {
	size  int64
	write func(io.Writer) error
}

func literal(data []byte) stored {
	return stored{int64(len(data)), func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}}
}

func (p packer) archive(ctx context.Context, a imageArchive) (packed, error) {
	return pack(ctx, p, p.zstd(), a, func(w io.Writer) error {
		members, listing, err := a.contents(ctx, p)
		if err != nil {
			return err
		}
		names := slices.Sorted(maps.Keys(members))
		members["manifest.json"] = literal(listing)
		if a.Pulled {
			return writeStored(w, members, append(names, "manifest.json"))
		}
		return writeStored(w, members, slices.Insert(names, 0, "manifest.json"))
	})
}

// contents returns the configs and layers by name, and manifest.json.
func (a imageArchive) contents(ctx context.Context, p packer) (map[string]stored, []byte, error) {
	type entry struct {
		Config           string
		RepoTags, Layers []string
	}
	members := map[string]stored{}
	var entries []entry
	for _, img := range a.Images {
		e := entry{RepoTags: []string{strings.TrimPrefix(img.Ref, "docker.io/")}}
		var plain []store.Digest
		for _, layer := range img.Layers {
			name, digest, content, err := a.layer(ctx, p, layer)
			if err != nil {
				return nil, nil, err
			}
			members[name], plain, e.Layers = content, append(plain, digest), append(e.Layers, name)
		}
		config, err := img.config(plain)
		if err != nil {
			return nil, nil, err
		}
		digest := store.BlobOf(config).Digest
		e.Config = "blobs/sha256/" + digest.Hex()
		if a.Pulled {
			e.Config = string(digest)
		}
		members[e.Config], entries = literal(config), append(entries, e)
	}
	listing, err := json.Marshal(entries)
	return members, listing, err
}

func (a imageArchive) layer(ctx context.Context, p packer, t tarFile) (name string, plain store.Digest, content stored, err error) {
	if a.Pulled {
		zipped, err := p.tar(ctx, goGzip, t)
		return zipped.Digest.Hex() + ".tar.gz", zipped.Plain.Digest, stored{zipped.Size, span{File: zipped.file, Size: zipped.Size}.writeTo}, err
	}
	blob, err := t.blob()
	return "blobs/sha256/" + blob.Digest.Hex(), blob.Digest, stored{blob.Size, t.writeTo}, err
}

func writeStored(w io.Writer, members map[string]stored, order []string) error {
	archive := tar.NewWriter(w)
	for _, name := range order {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: members[name].size}); err != nil {
			return err
		}
		if err := members[name].write(archive); err != nil {
			return err
		}
	}
	return archive.Close()
}
