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
	Bases []string
	// Site is the path of a site file that must be signed too, and must suit the bundle.
	Site    string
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
	// Site is the name of the site, if the location is a site file. For a directory of them it is the first.
	Site string
}

// Verify checks that a trusted key signed the bundle, update, disk image or site files at location, and that every byte
// is as signed. In a build's output directory it also checks the site files, the update and the disks, and the result is
// the bundle's.
func Verify(ctx context.Context, location string, o VerifyOptions) (Verified, error) {
	if len(o.Keys) == 0 || slices.Contains(o.Keys, nil) {
		return Verified{}, failure.Input.Errorf("there is no key to trust; load one with sign.LoadPublicKey, and pass it in Keys")
	}
	checking := transfer{&callbacks{progress: o.OnProgress}, "checking " + location}
	verifier := artifact.Verifier{Keys: o.Keys, Bases: o.Bases, Site: o.Site, Connect: o.Network.connect, Progress: checking.Update}
	var passed []artifact.Verified
	err := verifier.Verify(ctx, location, func(one artifact.Verified) error {
		passed = append(passed, one)
		return nil
	})
	if err != nil {
		return Verified{}, err
	}
	result := Verified{Digest: passed[0].Digest, Key: passed[0].Key, Omitted: passed[0].Omitted}
	if site := passed[0].Site; site != nil {
		result.Site = site.Name
	}
	return result, nil
}
