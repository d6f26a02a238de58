package oci

import (
	"context"
	"encoding/base64"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// Claim is one signature that has yet to be verified.
type Claim struct {
	Manifest, Layer Descriptor
	// Legacy is set for cosign's older format, in which the layer is what was signed, and has the rest as annotations.
	Legacy bool
}

// FindClaims lists the signatures of subject one by one.
func FindClaims(ctx context.Context, src Source, subject Descriptor) (claims []Claim, _ error) {
	signatures, err := FindSignatures(ctx, src, subject)
	for _, s := range signatures {
		claims = append(claims, s.Claims()...)
	}
	return claims, err
}

// Claims lists the signatures in a manifest.
func (a Attached) Claims() (claims []Claim) {
	if a.Attests {
		return nil
	}
	for _, layer := range a.layers {
		claims = append(claims, Claim{Manifest: a.Descriptor, Layer: layer, Legacy: layer.MediaType == mediaTypeLegacy})
	}
	return claims
}

// Read returns the content of the layer.
func (c Claim) Read(ctx context.Context, src Source) ([]byte, error) {
	return ReadAll(ctx, src, c.Layer, maxSignatureSize)
}

// LegacySignature returns the signature over a legacy layer.
func (c Claim) LegacySignature() ([]byte, error) {
	signature, err := base64.StdEncoding.DecodeString(c.Layer.Annotations[annotationLegacy])
	if err != nil {
		return nil, failure.Verification.Errorf("the signature in %s is malformed: %w", c.Manifest.Digest, err)
	}
	return signature, nil
}

// Verify checks that the claim is key's signature of subject. data is what Read returned.
func (c Claim) Verify(key *sign.PublicKey, data []byte, subject store.Digest) error {
	if !c.Legacy {
		return key.Verify(data, subject)
	}
	signature, err := c.LegacySignature()
	if err != nil {
		return err
	}
	return key.VerifyLegacy(data, signature, subject)
}

// Alone wraps the claim in a manifest of its own, which holds nothing else that was stored with it. The result depends
// only on the signature, and not on what has been signed since. data is what Read returned.
func (c Claim) Alone(data []byte, subject Descriptor) (Signature, error) {
	if !c.Legacy {
		return wrapSignature(data, subject)
	}
	config, manifest, err := MergeLegacy(Manifest{}, Manifest{Layers: []Descriptor{c.Layer}})
	return Signature{Subject: subject, Manifest: manifest, Blobs: []Content{config, NewContent(mediaTypeLegacy, data)}}, err
}
