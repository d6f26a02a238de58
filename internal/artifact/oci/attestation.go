package oci

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// maxAttestationSize is the most that cosign reads.
const maxAttestationSize = 128 << 20

// Statement is an attestation that has yet to be signed.
type Statement struct {
	sign.Attestation
	// Title tells the attestations of one subject apart without reading them. It is not signed.
	Title string
}

// StoredAttestation is an attestation that has not been verified.
type StoredAttestation struct {
	// PredicateType and Title are what its manifest claims. A legacy attestation has no title.
	PredicateType string       `json:"predicateType"`
	Title         string       `json:"title,omitempty"`
	Manifest      store.Digest `json:"manifest"`

	layer Descriptor
}

// FindAttestations lists subject's attestations, by type and title.
func FindAttestations(ctx context.Context, src Source, subject Descriptor) ([]StoredAttestation, error) {
	attached, err := FindAttached(ctx, src, subject)
	found := []StoredAttestation{}
	for _, a := range attached {
		if !a.Attests {
			continue
		}
		for _, layer := range a.layers {
			predicate := cmp.Or(a.Annotations[annotationPredicate], layer.Annotations["predicateType"])
			found = append(found, StoredAttestation{predicate, a.Annotations[AnnotationTitle], a.Digest, layer})
		}
	}
	slices.SortStableFunc(found, func(a, b StoredAttestation) int {
		return cmp.Or(cmp.Compare(a.PredicateType, b.PredicateType), cmp.Compare(a.Title, b.Title), cmp.Compare(a.Manifest, b.Manifest))
	})
	return found, err
}

// Read returns the attestation's envelope.
func (a StoredAttestation) Read(ctx context.Context, src Source) ([]byte, error) {
	return ReadAll(ctx, src, a.layer, maxAttestationSize)
}

// Verify returns the attestation, and the one of keys that made it about subject. That is nil if none did.
func (a StoredAttestation) Verify(ctx context.Context, src Source, subject store.Digest, keys []*sign.PublicKey) (sign.Attestation, *sign.PublicKey, error) {
	data, err := a.Read(ctx, src)
	if err != nil {
		return sign.Attestation{}, nil, err
	}
	for _, key := range keys {
		if said, err := key.VerifyAttestation(data, subject); err == nil && said.PredicateType == a.PredicateType {
			return said, key, nil
		}
	}
	return sign.Attestation{}, nil, nil
}

func (s Statement) titles(a StoredAttestation) bool {
	return a.Title == s.Title && a.PredicateType == s.PredicateType
}

// sign returns the statement as cosign would attach it. earlier is as for sign.Signer.Attest.
func (s Statement) sign(ctx context.Context, signer *sign.Signer, subject Descriptor, earlier [][]byte) (Signature, error) {
	bundle, err := signer.Attest(ctx, s.Attestation, earlier)
	if err != nil {
		return Signature{}, err
	}
	if len(bundle) > maxAttestationSize {
		return Signature{}, failure.Input.Errorf("%s is too large to attach: an attestation is limited to %s", s.Title, bytesize.Size(maxAttestationSize))
	}
	return wrapBundle(bundle, subject, map[string]string{annotationPredicate: s.PredicateType, AnnotationTitle: s.Title})
}

// SignUnlessAmong signs the statement about subject, for Signable.Attach. It reports false instead if one of known,
// which src holds, has that key say the same already.
func (s Statement) SignUnlessAmong(ctx context.Context, src Source, subject Descriptor, known []StoredAttestation, signer *sign.Signer) (Signature, bool, error) {
	for _, a := range known {
		if !s.titles(a) {
			continue
		}
		said, key, err := a.Verify(ctx, src, subject.Digest, []*sign.PublicKey{signer.PublicKey()})
		if err != nil || key != nil && bytes.Equal(said.Predicate, s.Predicate) {
			return Signature{}, false, err
		}
	}
	signed, err := s.sign(ctx, signer, subject, nil)
	return signed, err == nil, err
}

// Attest is Sign for a statement about root.
func (w *Writer) Attest(ctx context.Context, signer *sign.Signer, root Descriptor, s Statement) (Descriptor, error) {
	old := dirMedium(w.dir).view()
	// Whatever is absent or damaged is simply signed again.
	known, _ := FindAttestations(ctx, old, root)
	var earlier [][]byte
	for _, a := range known {
		if s.titles(a) {
			data, _ := a.Read(ctx, old)
			earlier = append(earlier, data)
		}
	}
	signed, err := s.sign(ctx, signer, root, earlier)
	if err != nil {
		return Descriptor{}, err
	}
	return w.PutSignature(signed)
}
