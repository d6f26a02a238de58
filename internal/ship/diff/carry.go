package diff

import (
	"context"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/ship/delta"
	"github.com/bundler/bundler/pkg/store"
)

// Carry measures what a site that has the old side lacks of the new one.
type Carry struct {
	Bytes int64 `json:"bytes"`
	Blobs int   `json:"blobs"`
	// Total is the bytes of the whole new side.
	Total int64 `json:"total"`
	// Estimate says that the new side is a lock, so only its pins are counted.
	Estimate bool `json:"estimate"`
	// Whole names the unchanged add-ons that are counted in full, because the old lock does not list their layer.
	Whole []string `json:"whole"`
	// Uncounted is always empty. It is kept because the JSON keys are stable.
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
	attached, err := oci.FindAttached(ctx, next.Source, next.Root)
	if err != nil {
		return err
	}
	// Signatures and the provenance are too small to matter, and would make equal bundles differ.
	reports := oci.Descriptors(slices.DeleteFunc(attached, func(a oci.Attached) bool { return !a.IsReport() }))
	graph, err := oci.Walk(ctx, next.Source, append(reports, next.Root)...)
	for _, manifest := range graph.Manifests {
		r.Carry.add(manifest.Blob(), base.Holds(manifest.Digest))
	}
	for _, blob := range graph.Blobs {
		r.Carry.add(blob.Blob(), base.Holds(blob.Digest))
	}
	return err
}

// estimate counts the blobs that the new lock lists. For an add-on with local manifests, whose layer no lock lists, it
// counts the downloaded manifests.
func (r *Report) estimate() error {
	c, base, next := &r.Carry, r.Old.base, r.New.pins
	c.Estimate = true
	encoded, err := next.Encode()
	if err != nil {
		return err
	}
	c.add(store.BlobOf(encoded), base.Holds(r.New.Lock))
	for _, addon := range next.Addons {
		before := r.Old.pins.Addon(addon.Name)
		switch same := addon.SamePins(before); {
		case addon.Delivered == nil:
			for _, manifest := range addon.Manifests {
				c.add(manifest.Blob(), same)
			}
		case same && before.Delivered == nil:
			c.add(*addon.Delivered, true)
		}
	}
	for _, blob := range next.Layers() {
		c.add(blob, base.Holds(blob.Digest))
	}
	return nil
}
