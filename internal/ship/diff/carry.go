package diff

import (
	"context"
	"encoding/base64"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/ship/delta"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Carry is what a site with the old side lacks of the new.
type Carry struct {
	Bytes int64 `json:"bytes"`
	Blobs int   `json:"blobs"`
	// Total is the bytes of the whole new side.
	Total int64 `json:"total"`
	// Estimate says that the new side is a lock, so only its pins are counted.
	Estimate bool `json:"estimate"`
	// Whole names what is counted in full, as the old lock does not list its blobs.
	Whole []string `json:"whole"`
	// Uncounted names the images that an estimate leaves out, as the new lock does not list their blobs.
	Uncounted []string `json:"uncounted"`

	seen map[store.Digest]bool
}

func (c *Carry) add(blob store.Blob, held bool) {
	if c.seen[blob.Digest] || blob.Size == 0 {
		return
	}
	c.seen[blob.Digest] = true
	c.Total += blob.Size
	if !held {
		c.Bytes, c.Blobs = c.Bytes+blob.Size, c.Blobs+1
	}
}

func (r *Report) carry(ctx context.Context) (err error) {
	r.Carry = Carry{Whole: []string{}, Uncounted: []string{}, seen: map[store.Digest]bool{}}
	base, next := r.Old.base, r.New.bundle
	if next == nil {
		return r.estimate()
	}
	if r.Old.bundle == nil {
		if base, err = delta.OfLock(ctx, r.Old.pins, next); err != nil {
			return err
		}
		r.Carry.Whole = append(r.Carry.Whole, base.Unlisted...)
	}
	graph, err := oci.Walk(ctx, next.Source, next.Root)
	for _, manifest := range graph.Manifests {
		r.Carry.add(manifest.Blob(), base.Holds(manifest.Digest))
	}
	for _, blob := range graph.Blobs {
		r.Carry.add(blob.Blob(), base.Holds(blob.Digest))
	}
	return err
}

// estimate counts the new lock's pins. One that the old side has too counts as held, even if a lock does not list its blobs.
func (r *Report) estimate() error {
	c, base, old, next := &r.Carry, r.Old.base, r.Old.pins, r.New.pins
	c.Estimate = true
	encoded, err := next.Encode()
	if err != nil {
		return err
	}
	c.add(store.BlobOf(encoded), base.Holds(r.New.Lock))

	kept := map[store.Digest]bool{}
	for _, arch := range next.Arches() {
		r.estimateImages(arch, kept)
		pinned, before := next.Platforms[arch], old.Platforms[arch]
		for _, file := range pinned.Files {
			same := slices.ContainsFunc(before.Files, func(in lock.Input) bool { return in.Digest == file.Digest })
			if !pinned.Delivers(file) {
				c.add(file.Blob(), same)
			}
			for _, delivery := range pinned.Delivered {
				if same && delivery.From == file.Digest && !before.Delivers(file) {
					kept[delivery.Digest] = true
				}
			}
		}
	}
	for _, addon := range next.Addons {
		before := old.Addon(addon.Name)
		switch same := addon.SamePins(before); {
		case addon.Delivered != nil:
			kept[addon.Delivered.Digest] = same && before.Delivered == nil
		case addon.Chart != nil:
			c.add(store.Blob{Digest: addon.Chart.Digest, Size: int64(base64.StdEncoding.EncodedLen(int(addon.Chart.Size)))}, same)
		default:
			for _, manifest := range addon.Manifests {
				c.add(manifest.Blob(), same)
			}
		}
	}
	for _, blob := range next.Layers() {
		c.add(blob, kept[blob.Digest] || base.Holds(blob.Digest))
	}
	slices.Sort(c.Uncounted)
	c.Uncounted = slices.Compact(c.Uncounted)
	return nil
}

func (r *Report) estimateImages(arch rke2.Arch, kept map[store.Digest]bool) {
	before := map[store.Digest]bool{}
	for _, used := range r.Old.pins.Images {
		before[used.Digest] = before[used.Digest] || used.Has(arch)
	}
	for _, used := range r.New.pins.Images {
		switch {
		case before[used.Digest]:
			for _, blob := range used.Blobs[arch] {
				kept[blob.Digest] = true
			}
		case used.Has(arch) && used.Blobs[arch] == nil:
			r.Carry.Uncounted = append(r.Carry.Uncounted, used.Ref)
		}
	}
}
