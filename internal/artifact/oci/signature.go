package oci

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

const (
	sigstoreTypePrefix = "application/vnd.dev.sigstore.bundle"
	mediaTypeLegacy    = "application/vnd.dev.cosign.simplesigning.v1+json"

	annotationContent   = "dev.sigstore.bundle.content"
	annotationPredicate = "dev.sigstore.bundle.predicateType"
	annotationLegacy    = "dev.cosignproject.cosign/signature"

	maxSignatureSize = 1 << 20
)

// MaxReferrers limits the manifests that may refer to one subject, and the signatures in them.
const MaxReferrers = 1000

// ReferrersTag names the index of subject's referrers in a registry that lacks the referrers API.
func ReferrersTag(subject store.Digest) string { return "sha256-" + subject.Hex() }

// LegacyTag names the manifest that holds cosign's older signatures of subject.
func LegacyTag(subject store.Digest) string { return ReferrersTag(subject) + ".sig" }

// Signature is a new signature, ready to be stored beside its subject.
type Signature struct {
	Subject  Descriptor
	Manifest Content
	Blobs    []Content
}

// NewSignature signs subject and wraps the result as cosign does, but without a timestamp.
func NewSignature(ctx context.Context, signer *sign.Signer, subject Descriptor) (Signature, error) {
	bundle, err := signer.Sign(ctx, subject.Digest)
	if err != nil {
		return Signature{}, err
	}
	return wrapSignature(bundle, subject)
}

func wrapSignature(bundle []byte, subject Descriptor) (Signature, error) {
	config, layer := NewContent(MediaTypeEmpty, []byte("{}")), NewContent(sign.MediaType, bundle)
	config.ArtifactType = sign.MediaType
	manifest := Manifest{
		SchemaVersion: 2,
		MediaType:     MediaTypeManifest,
		ArtifactType:  sign.MediaType,
		Config:        config.Descriptor,
		Layers:        []Descriptor{layer.Descriptor},
		Subject:       &Descriptor{MediaType: subject.MediaType, Digest: subject.Digest, Size: subject.Size},
		Annotations:   map[string]string{annotationContent: "dsse-envelope", annotationPredicate: sign.PredicateType},
	}
	data, err := json.Marshal(manifest)
	if err != nil {
		return Signature{}, err
	}
	return Signature{
		Subject:  *manifest.Subject,
		Manifest: Content{Descriptor: manifest.listing(Describe(MediaTypeManifest, data)), Data: data},
		Blobs:    []Content{config, layer},
	}, nil
}

// listing returns the entry for m, which d points at, in a list of referrers.
func (m Manifest) listing(d Descriptor) Descriptor {
	return Descriptor{MediaType: d.MediaType, Digest: d.Digest, Size: d.Size, ArtifactType: m.ArtifactType, Annotations: m.Annotations}
}

// Signable is a Source to which signatures can be added.
type Signable interface {
	Source
	// Attach stores s and lists it among its subject's referrers.
	Attach(ctx context.Context, s Signature) error
}

// Sign adds signer's signature to subject, which dst holds. It adds nothing,
// and reports false, if that key has signed it already.
func Sign(ctx context.Context, dst Signable, subject Descriptor, signer *sign.Signer) (added bool, err error) {
	claims, err := findClaims(ctx, dst, subject)
	if err != nil {
		return false, err
	}
	for _, c := range claims {
		// A legacy signature does not count, because cosign ignores it once there is one in the newer format.
		if c.legacy {
			continue
		}
		data, err := c.read(ctx, dst)
		if err != nil {
			return false, err
		}
		if c.verify(signer.PublicKey(), data, subject.Digest) == nil {
			return false, nil
		}
	}
	signature, err := NewSignature(ctx, signer, subject)
	if err != nil {
		return false, err
	}
	err = dst.Attach(ctx, signature)
	return err == nil, err
}

// StoredSignature is a manifest that holds signatures, none of them verified.
type StoredSignature struct {
	Descriptor
	// Legacy is set for a manifest that is found under LegacyTag rather than as a referrer.
	Legacy bool
	layers []Descriptor
}

// FindSignatures picks the signatures from all that refers to subject, leaving out attestations, SBOMs and the like.
func FindSignatures(ctx context.Context, src Source, subject Descriptor) ([]StoredSignature, error) {
	referrers, err := src.Signatures(ctx, subject)
	if err != nil {
		return nil, err
	}
	var found []StoredSignature
	seen, layers := map[store.Digest]bool{}, 0
	for _, d := range referrers {
		if seen[d.Digest] || d.IsIndex() || !d.IsManifest() {
			continue
		}
		seen[d.Digest] = true
		data, err := ReadAll(ctx, src, d, MaxManifestSize)
		if err != nil {
			return nil, err
		}
		if s, ok := asSignature(d, data, subject.Digest); ok {
			found = append(found, s)
			layers += len(s.layers)
		}
		if layers > MaxReferrers {
			return nil, failure.Verification.Errorf("%s has more than %d signatures; remove some", subject.Digest, MaxReferrers)
		}
	}
	return found, nil
}

func asSignature(d Descriptor, data []byte, subject store.Digest) (StoredSignature, bool) {
	var m Manifest
	if json.Unmarshal(data, &m) != nil || isAttestation(m.Annotations) || m.Subject != nil && m.Subject.Digest != subject {
		return StoredSignature{}, false
	}
	s := StoredSignature{Descriptor: m.listing(d), Legacy: m.Subject == nil}
	s.layers = slices.DeleteFunc(m.Layers, func(layer Descriptor) bool {
		if layer.Size > maxSignatureSize {
			return true
		}
		return layer.MediaType != mediaTypeLegacy && !isSigstore(layer.MediaType) && !isSigstore(m.ArtifactType)
	})
	return s, len(s.layers) > 0
}

func isSigstore(mediaType string) bool { return strings.HasPrefix(mediaType, sigstoreTypePrefix) }

func isAttestation(annotations map[string]string) bool {
	predicate := annotations[annotationPredicate]
	return predicate != "" && predicate != sign.PredicateType
}
