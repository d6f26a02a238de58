package catalog

import (
	"context"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/ship/delta"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/pkg/store"
)

// evidence is what a bundle holds for one image that passed images.verify.
type evidence struct {
	// signatures are manifests, and blobs their configs and layers.
	signatures []oci.Content
	blobs      []oci.Descriptor
}

// readEvidence finds the publishers' signatures, and the other platforms of the images that they are for.
func (all *Archives) readEvidence(ctx context.Context, p *bundle.Platform) error {
	if !p.Has(bundle.EvidenceType) {
		return nil
	}
	locked, err := delta.LockOf(ctx, p)
	if err != nil {
		return err
	}
	for _, verified := range locked.Verified {
		ref, err := imageref.Parse(verified.Ref)
		if err != nil {
			return err
		}
		ref.Tag, ref.Digest = "", verified.Digest
		if all.evidence[ref], err = all.readSignatures(ctx, all.evidence[ref], verified); err != nil {
			return err
		}
		if len(verified.OtherPlatforms) == 0 {
			continue
		}
		all.whole[verified.Digest] = slices.Concat(all.whole[verified.Digest], verified.OtherPlatforms)
	}
	// Each architecture's archive then has all of the index, as it lists the same children.
	for _, image := range locked.Images {
		for _, blobs := range image.Blobs {
			if all.whole[image.Digest] != nil {
				all.whole[image.Digest] = append(all.whole[image.Digest], blobs...)
			}
		}
	}
	return nil
}

func (all *Archives) readSignatures(ctx context.Context, e evidence, verified lock.Verified) (evidence, error) {
	for _, pin := range verified.Signatures {
		d := oci.Descriptor{MediaType: bundle.EvidenceType, Digest: pin.Manifest.Digest, Size: pin.Manifest.Size}
		data, err := oci.ReadAll(ctx, all.source, d, oci.MaxManifestSize)
		if err != nil {
			return e, err
		}
		manifest := oci.NewContent(oci.MediaTypeManifest, data)
		doc, err := manifest.Decode()
		lacks := func(d oci.Descriptor) bool { return all.layers[d.Digest].Blob() != d.Blob() }
		if _, isSignature := manifest.AttachedTo(verified.Digest); err != nil || !isSignature || slices.ContainsFunc(doc.Blobs(), lacks) {
			return e, failure.Verification.Errorf("the bundle does not hold the signature that its lock lists for %.300q; build it again", verified.Ref)
		}
		e.signatures, e.blobs = append(e.signatures, manifest), append(e.blobs, doc.Blobs()...)
	}
	return e, nil
}

// withOtherPlatforms returns the members of an add-on image's archive, and the rest of its index if the bundle has that.
func (all *Archives) withOtherPlatforms(members []bundle.TarMember) []bundle.TarMember {
	var others []store.Blob
	for _, m := range members {
		others = append(others, all.whole[m.Digest]...)
	}
	members = slices.Clone(members)
	for _, blob := range others {
		if all.layers[blob.Digest].Blob() == blob {
			members = append(members, bundle.TarMember{Name: oci.BlobName(blob.Digest), Size: blob.Size, Digest: blob.Digest})
		}
	}
	return members
}

// addSignatures gives each image the signatures of its manifests.
func (all *Archives) addSignatures(images []Image) {
	for i, image := range images {
		for _, m := range image.Manifests {
			e, signed := all.evidence[imageref.Reference{Registry: image.Registry, Repository: image.Repository, Digest: m.Digest}]
			if !signed {
				continue
			}
			if images[i].Signatures == nil {
				images[i].Signatures = map[store.Digest][]oci.Content{}
			}
			images[i].Signatures[m.Digest], images[i].Blobs = e.signatures, slices.Concat(images[i].Blobs, e.blobs)
		}
	}
}
