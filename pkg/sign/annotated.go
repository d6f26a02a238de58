package sign

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// SignAnnotated is Sign, and also signs annotations of the subject, as `cosign sign --annotations` does.
func (s *Signer) SignAnnotated(ctx context.Context, subject store.Digest, annotations map[string]string) ([]byte, error) {
	return s.signSubject(ctx, subject, annotations, nil)
}

// VerifyAnnotated is Verify, and also returns the subject's signed annotations. One that is not a string is empty.
func (k *PublicKey) VerifyAnnotated(bundle []byte, subject store.Digest) (map[string]string, error) {
	if err := k.Verify(bundle, subject); err != nil {
		return nil, err
	}
	var b sigstoreBundle
	var s statement
	annotations := map[string]string{}
	if json.Unmarshal(bundle, &b) == nil && b.Envelope != nil && json.Unmarshal(b.Envelope.Payload, &s) == nil {
		// Verify has found the subject. Unmarshal carries on past a value of another type.
		_ = json.Unmarshal(s.Subject[s.find(subject)].Annotations, &annotations)
	}
	return annotations, nil
}

// find returns the index of a subject, or -1.
func (s statement) find(subject store.Digest) int {
	return slices.IndexFunc(s.Subject, func(r resource) bool { return r.Digest.SHA256 == subject.Hex() })
}

func resourceOf(d store.Digest, annotations map[string]string) (r resource, err error) {
	if _, err := store.ParseDigest(string(d)); err != nil {
		return r, failure.Input.Mark(err)
	}
	r.Digest.SHA256 = d.Hex()
	if len(annotations) > 0 {
		r.Annotations, err = json.Marshal(annotations)
	}
	return r, err
}
