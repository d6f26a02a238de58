package diskfile

import (
	"cmp"
	"context"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// claim is what a trusted key has signed.
type claim struct {
	Digests
	key *sign.PublicKey
}

// trustedClaims returns what any of keys signed, and fails if there is nothing.
func trustedClaims(path string, keys []*sign.PublicKey) ([]claim, error) {
	signatures, err := readSignatures(path)
	if err != nil {
		return nil, err
	}
	if len(signatures) == 0 {
		if err := CheckKind(path); err != nil {
			return nil, err
		}
		return nil, failure.Verification.Errorf("%s has no signature; copy %s along with it", path, path+Suffix)
	}
	var claims []claim
	var others []string
	var broken error
	for _, s := range signatures {
		claimed := sign.ClaimedKeyID(s.data)
		for _, key := range keys {
			if s.subject == "" {
				break
			}
			if annotations, err := key.VerifyAnnotated(s.data, s.subject); err == nil {
				claims = append(claims, claim{Digests{s.subject, store.Digest(annotations[sparseAnnotation])}, key})
			} else if claimed == key.ID() {
				s.err = err
			}
		}
		if s.err != nil && broken == nil {
			broken = failure.Verification.Errorf("%s has no valid signature: %s: %v; copy that file again", path, s.file, s.err)
		}
		others = append(others, cmp.Or(claimed, "an unnamed key"))
	}
	if len(claims) > 0 {
		return claims, nil
	}
	if broken != nil {
		return nil, broken
	}
	return nil, oci.OtherKeysError(path, others, keys)
}

// match returns nil if span is not what any of the claims describes. It hashes the holes only for a claim that has no
// sparse digest, such as one from cosign.
func match(ctx context.Context, span Span, claims []claim, progress Progress) (*Verified, error) {
	plain := slices.DeleteFunc(slices.Clone(claims), func(c claim) bool { return c.Sparse != "" })
	if len(plain) < len(claims) {
		v, sparse, err := pinSparse(ctx, span, progress)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(claims, func(c claim) bool { return c.Sparse == sparse }); i >= 0 {
			return v.signedAs(claims[i]), nil
		}
	}
	if len(plain) == 0 {
		return nil, nil
	}
	v, err := pin(ctx, span, progress)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(plain, func(c claim) bool { return c.Whole == v.Digest }); i >= 0 {
		return v.signedAs(plain[i]), nil
	}
	return nil, nil
}

func (v *Verified) signedAs(c claim) *Verified {
	v.Digest, v.Key, v.digests = c.Whole, c.key, c.Digests
	return v
}
