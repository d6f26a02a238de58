package resolve

import (
	"context"
	"fmt"

	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/build/derived"
	"github.com/bundler/bundler/internal/build/publisher"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/fetch"
)

// trustedRoot pins and reads the list of authorities for keyless signatures: the profile's, or else Sigstore's own.
func (r *resolver) trustedRoot(ctx context.Context) (*lock.TrustedRoot, *publisher.Authority, error) {
	wanted := r.profile.Images.TrustedRoot
	pin, err := r.pinTrustedRoot(ctx, wanted)
	var data []byte
	if err == nil {
		data, err = r.Store.Read(pin.Digest, profile.MaxTrustedRootSize)
	}
	var authority *publisher.Authority
	if err == nil {
		authority, err = publisher.NewAuthority(textfile.Decode(data))
	}
	switch {
	case err == nil:
		return &pin, authority, nil
	case wanted != nil:
		return nil, nil, wanted.At.Errorf("images.trustedRoot: %w", err)
	}
	return nil, nil, fmt.Errorf("Sigstore's trusted root, for the keyless rules of images.verify: %w\nimages.trustedRoot names a copy to use instead", err) //nolint:staticcheck // Sigstore is a name
}

func (r *resolver) pinTrustedRoot(ctx context.Context, wanted *profile.TrustedRoot) (pin lock.TrustedRoot, err error) {
	var old lock.TrustedRoot
	if r.Previous.TrustedRoot != nil {
		old = *r.Previous.TrustedRoot
	}
	sigstore := publisher.Sigstore()
	switch {
	case wanted != nil && wanted.URL == "":
		pin.Path = wanted.Name
		if pin.Blob, err = derived.Put(r.Store, wanted.Content); err != nil || pin == old {
			return pin, err
		}
		return pin, r.mayChange("%s as it is now", wanted.Name)
	case wanted != nil:
		pin.URL = wanted.URL
	case sigstore.Published(old.URL) && !r.updating(PartImages):
		pin.URL = old.URL
	default:
		if err := r.mayPin("it"); err != nil {
			return pin, err
		}
		var content []byte
		if pin.URL, content, err = sigstore.TrustedRoot(ctx, r.Fetcher); err == nil {
			pin.Blob, err = derived.Put(r.Store, content)
		}
		return pin, err
	}
	input, err := r.pinURL(ctx, PartImages, fetch.Item{URL: pin.URL, MaxSize: profile.MaxTrustedRootSize})
	pin.Blob = input.Blob()
	return pin, err
}
