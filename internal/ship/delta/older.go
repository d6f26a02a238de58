package delta

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"io/fs"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/build/image"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// maxPart is above any image's manifest or config, and any chart.
const maxPart = 16 << 20

// older finds in the next bundle the blobs of pins that list none.
type older struct {
	base      *Base
	old, next *lock.Lock
	source    oci.Source
}

// reader gives a layer of the next bundle. For one that is absent, as from a delta, the error matches fs.ErrNotExist.
type reader func(store.Digest) ([]byte, error)

func (o older) compare(ctx context.Context, platform *bundle.Platform) error {
	layers := map[store.Digest]oci.Descriptor{}
	for _, layer := range platform.Layers {
		layers[layer.Digest] = layer
	}
	read := func(digest store.Digest) ([]byte, error) {
		layer, ok := layers[digest]
		if !ok {
			return nil, fs.ErrNotExist
		}
		return oci.ReadAll(ctx, o.source, layer, maxPart)
	}
	pinned := o.old.Platforms[platform.Arch]
	for _, file := range pinned.Files {
		kept := slices.ContainsFunc(o.next.Platforms[platform.Arch].Files, func(in lock.Input) bool { return in.Digest == file.Digest })
		if kept && file.Size > 0 && !pinned.Delivers(file) && !o.base.Holds(file.Digest) {
			o.unlisted("the download " + file.URL)
		}
	}
	if old, next := pinned.RPM, o.next.Platforms[platform.Arch].RPM; old != nil && next != nil && old.Delivered == nil && old.Request == next.Request {
		o.unlisted("the packages' metadata")
	}
	return errors.Join(o.images(platform.Arch, read), o.addons(platform, read))
}

func (o older) unlisted(what string) { o.base.Unlisted = append(o.base.Unlisted, what) }

// images holds an image whole if the old lock pins its manifest.
func (o older) images(arch rke2.Arch, read reader) error {
	if _, built := o.old.Platforms[arch]; !built {
		return nil
	}
	roots := map[store.Digest][]store.Digest{} // by manifest
	repositories := map[string]bool{}
	for _, used := range o.old.Images {
		if manifest := used.Manifests[arch]; manifest != "" && used.Blobs[arch] == nil {
			roots[manifest], repositories[used.Repository()] = append(roots[manifest], used.Digest), true
		}
	}
	for _, used := range o.next.Images {
		manifest := used.Manifests[arch]
		if roots[manifest] == nil {
			if used.Has(arch) && repositories[used.Repository()] && !o.base.Holds(manifest) {
				o.unlisted("the image " + used.Ref)
			}
			continue
		}
		parts, err := used.Blobs[arch], error(nil)
		if parts == nil {
			parts, err = image.Parts(read, used.Image, arch)
		}
		if errors.Is(err, fs.ErrNotExist) {
			o.unlisted("the image " + used.Ref)
			continue
		} else if err != nil {
			return err
		}
		// Another index may lead to the same manifest.
		if !slices.Contains(roots[manifest], used.Digest) {
			parts = parts[max(slices.IndexFunc(parts, func(b store.Blob) bool { return b.Digest == manifest }), 0):]
		}
		o.base.add(parts...)
	}
	return nil
}

// addons holds a chart that is delivered as it was published. One that is packed again may have
// come out otherwise under the bundler that built the old bundle.
func (o older) addons(platform *bundle.Platform, read reader) error {
	for _, pinned := range o.old.Addons {
		if next := o.next.Addon(pinned.Name); pinned.Delivered != nil || next.Absent || !pinned.SamePins(next) {
			continue
		}
		path := layout.ManifestsDir + "/" + pinned.Name + ".yaml"
		i := slices.IndexFunc(platform.Entries, func(e bundle.Entry) bool { return e.Path == path && len(e.Parts) > 0 })
		if i >= 0 && pinned.Chart != nil {
			parts := platform.Entries[i].Parts
			body := parts[len(parts)-1]
			published, err := encodes(read, body, pinned.Chart.Blob())
			if err != nil {
				return err
			}
			if published {
				o.base.add(body)
				continue
			}
		}
		o.unlisted("the add-on " + pinned.Name)
	}
	return nil
}

// encodes reports whether body is archive as one line of base64.
func encodes(read reader, body, archive store.Blob) (bool, error) {
	if body.Size != int64(base64.StdEncoding.EncodedLen(int(archive.Size)))+1 {
		return false, nil
	}
	text, err := read(body.Digest)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	decoded, err := base64.StdEncoding.AppendDecode(nil, bytes.TrimSuffix(text, []byte("\n")))
	return err == nil && store.BlobOf(decoded) == archive, nil
}
