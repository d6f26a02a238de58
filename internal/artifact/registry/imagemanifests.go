package registry

import (
	"context"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/spec/imageref"
)

func (p *ImagePush) manifests(ctx context.Context, to *destination) error {
	for _, image := range to.images {
		for _, m := range image.Manifests {
			if _, done := to.stored[m.Digest]; done {
				continue
			}
			stored, err := p.store(ctx, to, m)
			if err != nil {
				return blameZstd(m, err)
			}
			to.stored[m.Digest] = stored
		}
	}
	return nil
}

// pushSignatures passes over those of an index that the registry took only in reduced form, since they would not verify.
func pushSignatures(ctx context.Context, to *destination) error {
	for _, image := range to.images {
		for subject, manifests := range image.Signatures {
			if to.stored[subject].Digest != subject {
				continue
			}
			for _, m := range manifests {
				if err := to.ensure(ctx, m); err != nil {
					return err
				}
			}
			if err := to.list(ctx, subject, manifests); err != nil {
				return err
			}
		}
	}
	return nil
}

func (to *destination) ensure(ctx context.Context, m oci.Content) error {
	if present, err := to.has(ctx, "manifests", m.Descriptor); err != nil || present {
		to.pushed.Skipped += m.Size
		return err
	}
	return to.put(ctx, m)
}

func (to *destination) put(ctx context.Context, m oci.Content) error {
	err := to.putManifest(ctx, string(m.Digest), m)
	if err == nil {
		to.pushed.Sent += m.Size
	}
	return err
}

func (*ImagePush) tags(ctx context.Context, to *destination) error {
	for _, image := range to.images {
		if image.Tag == "" {
			continue
		}
		root := to.stored[image.Manifests[len(image.Manifests)-1].Digest]
		// A registry with immutable tags refuses even a push that changes nothing.
		current, err := to.manifest(ctx, image.Tag)
		if err == nil && current.Digest == root.Digest {
			continue
		}
		if err == nil {
			to.moved = append(to.moved, imageref.Reference{Registry: to.ref.Registry, Repository: to.ref.Repository, Tag: image.Tag, Digest: current.Digest})
		}
		if err := to.putManifest(ctx, image.Tag, root); err != nil {
			return err
		}
	}
	return nil
}
