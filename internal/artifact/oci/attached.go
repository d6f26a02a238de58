package oci

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

const (
	sigstoreTypePrefix         = "application/vnd.dev.sigstore.bundle"
	mediaTypeLegacy            = "application/vnd.dev.cosign.simplesigning.v1+json"
	mediaTypeLegacyAttestation = "application/vnd.dsse.envelope.v1+json"

	annotationContent   = "dev.sigstore.bundle.content"
	annotationPredicate = "dev.sigstore.bundle.predicateType"
	annotationLegacy    = "dev.cosignproject.cosign/signature"

	maxSignatureSize = 1 << 20
	// maxAttested bounds all attestations of a subject, which anybody who may push to a registry can add to.
	maxAttested = 4 << 30
)

// MaxReferrers limits the manifests that may refer to one subject, and the signatures in them.
const MaxReferrers = 1000

// ReferrersTag names the index of subject's referrers in a registry that lacks the referrers API.
func ReferrersTag(subject store.Digest) string { return "sha256-" + subject.Hex() }

// LegacyTag names the manifest that holds cosign's older signatures of subject.
func LegacyTag(subject store.Digest) string { return ReferrersTag(subject) + ".sig" }

// LegacyTags returns LegacyTag, and its like for attestations.
func LegacyTags(subject store.Digest) []string {
	return []string{LegacyTag(subject), legacyAttestationTag(subject)}
}

func legacyAttestationTag(subject store.Digest) string { return ReferrersTag(subject) + ".att" }

// Attached is a manifest that lies beside its subject, and holds signatures or attestations. None is verified.
type Attached struct {
	Descriptor
	// Tag is one of LegacyTags for a manifest that is found by it, and "" for a referrer.
	Tag string
	// Attests is set for attestations, which travel with their subject but never count as its signatures.
	Attests bool

	layers []Descriptor
}

// ProvenanceType is the predicate type of SLSA's provenance.
const ProvenanceType = "https://slsa.dev/provenance/v1"

// IsReport reports whether a holds attestations other than a provenance, such as SBOMs, which may well be large.
func (a Attached) IsReport() bool {
	return a.Attests && a.Annotations[annotationPredicate] != ProvenanceType
}

// FindAttached picks the signatures and the attestations from all that refers to subject.
func FindAttached(ctx context.Context, src Source, subject Descriptor) ([]Attached, error) {
	found, err := listAttached(ctx, src, subject)
	var attested int64
	for _, a := range found {
		if a.Attests {
			attested += TotalSize(a.layers)
		}
	}
	if attested > maxAttested {
		return nil, failure.Verification.Errorf("the attestations of %s take more than the limit of %s; remove some", subject.Digest, bytesize.Size(maxAttested))
	}
	return found, err
}

// FindSignatures is FindAttached without the attestations.
func FindSignatures(ctx context.Context, src Source, subject Descriptor) ([]Attached, error) {
	found, err := listAttached(ctx, src, subject)
	return slices.DeleteFunc(found, func(a Attached) bool { return a.Attests }), err
}

func listAttached(ctx context.Context, src Source, subject Descriptor) ([]Attached, error) {
	referrers, err := src.Signatures(ctx, subject)
	if err != nil {
		return nil, err
	}
	var found []Attached
	seen, signatures := map[store.Digest]bool{}, 0
	for _, d := range referrers {
		if seen[d.Digest] || d.IsIndex() || !d.IsManifest() {
			continue
		}
		seen[d.Digest] = true
		data, err := ReadAll(ctx, src, d, MaxManifestSize)
		if err != nil {
			return nil, err
		}
		a, ok := Content{d, data}.AttachedTo(subject.Digest)
		if !ok {
			continue
		}
		found = append(found, a)
		if !a.Attests {
			signatures += len(a.layers)
		}
		if signatures > MaxReferrers {
			return nil, failure.Verification.Errorf("%s has more than %d signatures; remove some", subject.Digest, MaxReferrers)
		}
	}
	return found, nil
}

// AttachedTo reads a manifest, and reports whether it holds signatures or attestations that may be of subject.
func (c Content) AttachedTo(subject store.Digest) (Attached, bool) {
	var m Manifest
	if json.Unmarshal(c.Data, &m) != nil || m.Subject != nil && m.Subject.Digest != subject {
		return Attached{}, false
	}
	signs := func(layer Descriptor) bool {
		return layer.MediaType == mediaTypeLegacy || isSigstore(layer.MediaType) || isSigstore(m.ArtifactType)
	}
	a := Attached{Descriptor: m.listing(c.Descriptor), layers: m.Layers}
	if slices.ContainsFunc(m.Layers, signs) {
		predicate := m.Annotations[annotationPredicate]
		a.Attests = predicate != "" && predicate != sign.PredicateType
	} else {
		a.Attests = slices.ContainsFunc(m.Layers, func(layer Descriptor) bool { return layer.MediaType == mediaTypeLegacyAttestation && m.Subject == nil })
	}
	tag := legacyAttestationTag(subject)
	if !a.Attests {
		tag = LegacyTag(subject)
		a.layers = slices.DeleteFunc(m.Layers, func(layer Descriptor) bool { return !signs(layer) || layer.Size > maxSignatureSize })
	}
	if m.Subject == nil {
		a.Tag = tag
	}
	return a, len(a.layers) > 0
}

func isSigstore(mediaType string) bool { return strings.HasPrefix(mediaType, sigstoreTypePrefix) }

// Descriptors returns the descriptors of manifests.
func Descriptors(attached []Attached) (manifests []Descriptor) {
	for _, a := range attached {
		manifests = append(manifests, a.Descriptor)
	}
	return manifests
}

// listing returns the entry for m, which d points at, in a list of referrers.
func (m Manifest) listing(d Descriptor) Descriptor {
	return Descriptor{MediaType: d.MediaType, Digest: d.Digest, Size: d.Size, ArtifactType: m.ArtifactType, Annotations: m.Annotations}
}
