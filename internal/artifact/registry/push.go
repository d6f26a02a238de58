package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/store"
)

const pushJobs = 4

// Pushed counts the bytes that were sent, and those that the registry had already.
type Pushed struct {
	Sent, Skipped int64
}

// Push copies root, everything under it, its signatures and its attestations to ref, ignoring mirrors. The tag moves
// last, so it never names something incomplete or unsigned. A ref with neither tag nor digest means latest; a bare
// digest moves no tag.
func (c *Client) Push(ctx context.Context, src oci.Source, root oci.Descriptor, ref imageref.Reference) (Pushed, error) {
	if ref.Digest != "" && ref.Digest != root.Digest {
		return Pushed{}, failure.Input.Errorf("cannot push to %s: the bundle's digest is %s; name a tag instead", ref, root.Digest)
	}
	p := &push{Repository: c.Direct(ref), src: src}
	err := p.run(ctx, root)
	return Pushed{Sent: p.sent.Load(), Skipped: p.skipped.Load()}, p.describe("pushing to "+ref.String(), err)
}

type push struct {
	*Repository
	src           oci.Source
	sent, skipped atomic.Int64
}

func (p *push) run(ctx context.Context, root oci.Descriptor) error {
	graph, attached, err := oci.WalkSigned(ctx, p.src, root)
	if err != nil {
		return err
	}
	if err := p.blobs(ctx, graph.Blobs); err != nil {
		return err
	}
	manifests := map[store.Digest]oci.Content{}
	for _, m := range graph.Manifests {
		manifests[m.Digest] = m
		err := p.unlessPresent(ctx, "manifests", m.Descriptor, func() error { return p.putManifest(ctx, string(m.Digest), m) })
		if err != nil {
			return err
		}
	}
	var beside []oci.Content
	for _, d := range attached {
		beside = append(beside, manifests[d.Digest])
	}
	if err := p.list(ctx, root.Digest, beside); err != nil {
		return err
	}
	if p.ref.Tag == "" && p.ref.Digest != "" {
		return nil
	}
	// A registry with immutable tags refuses even a push that changes nothing.
	tag := cmp.Or(p.ref.Tag, oci.DefaultTag)
	if current, err := p.manifest(ctx, tag); err == nil && current.Digest == root.Digest {
		return nil
	}
	return p.putManifest(ctx, tag, manifests[root.Digest])
}

func (p *push) blobs(ctx context.Context, blobs []oci.Descriptor) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(pushJobs)
	slices.SortFunc(blobs, func(a, b oci.Descriptor) int { return cmp.Compare(b.Size, a.Size) })
	for _, d := range blobs {
		group.Go(func() error {
			return p.unlessPresent(ctx, "blobs", d, func() error {
				return p.putBlob(ctx, d, func() (io.ReadCloser, error) { return oci.OpenRequired(ctx, p.src, d) })
			})
		})
	}
	return group.Wait()
}

func (p *push) unlessPresent(ctx context.Context, kind string, d oci.Descriptor, put func() error) error {
	switch present, err := p.has(ctx, kind, d); {
	case present:
		p.skipped.Add(d.Size)
		return nil
	case err != nil:
		return err
	}
	if err := put(); err != nil {
		return err
	}
	p.sent.Add(d.Size)
	return nil
}

// list makes the signatures and attestations in manifests, which the repository holds, findable from their subject.
func (r *Repository) list(ctx context.Context, subject store.Digest, manifests []oci.Content) error {
	var referrers []oci.Descriptor
	for _, m := range manifests {
		if a, _ := m.AttachedTo(subject); a.Tag == "" {
			referrers = append(referrers, a.Descriptor)
		} else if err := r.tagLegacy(ctx, a.Tag, m); err != nil {
			return err
		}
	}
	return r.listReferrers(ctx, subject, referrers)
}

// tagLegacy stores a legacy manifest under one of cosign's tags. All legacy signatures of a subject share that one
// manifest, as do its attestations, so it is merged with those already there.
func (r *Repository) tagLegacy(ctx context.Context, tag string, ours oci.Content) error {
	return r.updateTag(ctx, tag, func(old oci.Content) (oci.Content, error) {
		if old.Data == nil {
			return ours, nil
		}
		var theirs, mine oci.Manifest
		if err := cmp.Or(json.Unmarshal(old.Data, &theirs), json.Unmarshal(ours.Data, &mine)); err != nil || old.IsIndex() {
			return old, failure.Input.Errorf("it holds something other than signatures; remove it")
		}
		config, merged, err := oci.MergeLegacy(theirs, mine)
		if err != nil || merged.Data == nil {
			return old, err
		}
		return merged, r.putContent(ctx, config)
	})
}

// Attach implements oci.Signable, for a Repository that is not mirrored.
func (r *Repository) Attach(ctx context.Context, s oci.Signature) error {
	return r.describe("adding a signature to "+r.ref.Name(), r.attach(ctx, s))
}

func (r *Repository) attach(ctx context.Context, s oci.Signature) error {
	if r.mirror != nil {
		return failure.Input.Errorf("a mirror is only for reading")
	}
	for _, blob := range s.Blobs {
		if err := r.putContent(ctx, blob); err != nil {
			return err
		}
	}
	if err := r.putManifest(ctx, string(s.Manifest.Digest), s.Manifest); err != nil {
		return err
	}
	return r.listReferrers(ctx, s.Subject.Digest, []oci.Descriptor{s.Manifest.Descriptor})
}
