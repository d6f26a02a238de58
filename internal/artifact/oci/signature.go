package oci

import (
	"context"
	"encoding/json"

	"github.com/bundler/bundler/pkg/sign"
)

// Signature is a new signature or attestation, ready to be stored beside its subject.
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
	return wrapBundle(bundle, subject, map[string]string{annotationPredicate: sign.PredicateType})
}

func wrapBundle(bundle []byte, subject Descriptor, annotations map[string]string) (Signature, error) {
	annotations[annotationContent] = "dsse-envelope"
	config, layer := NewContent(MediaTypeEmpty, []byte("{}")), NewContent(sign.MediaType, bundle)
	config.ArtifactType = sign.MediaType
	manifest := Manifest{
		SchemaVersion: 2,
		MediaType:     MediaTypeManifest,
		ArtifactType:  sign.MediaType,
		Config:        config.Descriptor,
		Layers:        []Descriptor{layer.Descriptor},
		Subject:       &Descriptor{MediaType: subject.MediaType, Digest: subject.Digest, Size: subject.Size},
		Annotations:   annotations,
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

// Signable is a Source to which signatures can be added.
type Signable interface {
	Source
	// Attach stores s and lists it among its subject's referrers.
	Attach(ctx context.Context, s Signature) error
}

// Sign adds signer's signature to subject, which dst holds. It adds nothing,
// and reports false, if that key has signed it already.
func Sign(ctx context.Context, dst Signable, subject Descriptor, signer *sign.Signer) (added bool, err error) {
	claims, err := FindClaims(ctx, dst, subject)
	if err != nil {
		return false, err
	}
	for _, c := range claims {
		// A legacy signature does not count, because cosign ignores it once there is one in the newer format.
		if c.Legacy {
			continue
		}
		data, err := c.Read(ctx, dst)
		if err != nil {
			return false, err
		}
		if c.Verify(signer.PublicKey(), data, subject.Digest) == nil {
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
