package bundler

import (
	"context"
	"slices"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// VerifyOptions are the settings of Verify. Only Keys is required.
type VerifyOptions struct {
	// Keys are the public keys to trust. One of them must have signed.
	Keys []*sign.PublicKey
	// Bases are the locations of the bundles that hold what a delta leaves out.
	Bases   []string
	Network Network
	// OnProgress may be nil. It is called one at a time.
	OnProgress func(Progress)
}

// Verified is what Verify has checked.
type Verified struct {
	Digest store.Digest
	// Key is the trusted key that signed.
	Key *sign.PublicKey
	// Omitted counts the bytes that a delta leaves out, and that no base supplied. They have not been checked.
	Omitted int64
}

// Verify checks that a trusted key signed the bundle, update or disk image at location, and that every byte is as
// signed. In a build's output directory it also checks the update and the disks, and the result is the bundle's.
func Verify(ctx context.Context, location string, o VerifyOptions) (Verified, error) {
	if len(o.Keys) == 0 || slices.Contains(o.Keys, nil) {
		return Verified{}, failure.Input.Errorf("there is no key to trust; load one with sign.LoadPublicKey, and pass it in Keys")
	}
	checking := transfer{&callbacks{progress: o.OnProgress}, "checking " + location}
	verifier := artifact.Verifier{Keys: o.Keys, Bases: o.Bases, Connect: o.Network.connect, Progress: checking.Update}
	var passed []artifact.Verified
	err := verifier.Verify(ctx, location, func(one artifact.Verified) error {
		passed = append(passed, one)
		return nil
	})
	if err != nil {
		return Verified{}, err
	}
	return Verified{Digest: passed[0].Digest, Key: passed[0].Key, Omitted: passed[0].Omitted}, nil
}
