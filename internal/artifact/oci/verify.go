package oci

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// VerifySignature returns one of keys that signed root. It does not check the content under root; VerifyContent does
// that, and so does Source.Open as it streams.
func VerifySignature(ctx context.Context, src Source, root Descriptor, keys []*sign.PublicKey) (*sign.PublicKey, error) {
	if len(keys) == 0 {
		return nil, failure.Input.Errorf("no public key to verify %s with; pass --key", root.Digest)
	}
	claims, err := FindClaims(ctx, src, root)
	if err != nil {
		return nil, err
	}
	if len(claims) == 0 {
		return nil, failure.Verification.Errorf("%s has no signature; if it was copied, copy it again with its referrers (`bundler pull`, `oras cp -r`)", root.Digest)
	}
	var others []string
	var broken error
	for _, c := range claims {
		data, err := c.Read(ctx, src)
		if err != nil {
			broken = cmp.Or(broken, err)
			continue
		}
		claimed := sign.ClaimedKeyID(data)
		for _, key := range keys {
			err := c.Verify(key, data, root.Digest)
			if err == nil {
				return key, nil
			}
			if claimed == key.ID() {
				broken = cmp.Or(broken, err)
			}
		}
		others = append(others, cmp.Or(claimed, "an unnamed key"))
	}
	if broken != nil {
		return nil, fmt.Errorf("%s has no valid signature: %w", root.Digest, broken)
	}
	return nil, OtherKeysError(string(root.Digest), others, keys)
}

// OtherKeysError reports that subject is signed only by the keys with the IDs in others, and by none of keys.
func OtherKeysError(subject string, others []string, keys []*sign.PublicKey) error {
	var wanted []string
	for _, key := range keys {
		wanted = append(wanted, key.ID())
	}
	slices.Sort(others)
	return failure.Verification.Errorf("%s is signed only by other keys (%s), not by %s; check that you have the publisher's public key",
		subject, strings.Join(slices.Compact(others), ", "), strings.Join(wanted, " or "))
}

// Signer is the signer that a signature claims. It has not been verified.
type Signer struct {
	// KeyID has the form of sign.PublicKey.ID. Legacy and keyless signatures name no key.
	KeyID    string       `json:"keyID,omitempty"`
	Legacy   bool         `json:"legacy,omitempty"`
	Manifest store.Digest `json:"manifest"`
}

// Signers lists root's signatures without verifying them.
func Signers(ctx context.Context, src Source, root Descriptor) ([]Signer, error) {
	claims, err := FindClaims(ctx, src, root)
	if err != nil {
		return nil, err
	}
	signers := []Signer{}
	for _, c := range claims {
		data, err := c.Read(ctx, src)
		if err != nil {
			return nil, err
		}
		signers = append(signers, Signer{KeyID: sign.ClaimedKeyID(data), Legacy: c.Legacy, Manifest: c.Manifest.Digest})
	}
	return signers, nil
}

// SignedBy returns those of keys that have signed root.
func SignedBy(ctx context.Context, src Source, root Descriptor, keys []*sign.PublicKey) ([]*sign.PublicKey, error) {
	if _, err := VerifySignature(ctx, src, root, keys); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(keys), func(key *sign.PublicKey) bool {
		_, err := VerifySignature(ctx, src, root, []*sign.PublicKey{key})
		return err != nil
	}), ctx.Err()
}
