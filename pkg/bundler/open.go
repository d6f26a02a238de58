package bundler

import (
	"context"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/pkg/store"
)

// Bundle says what a bundle holds.
type Bundle struct {
	Name   string
	Digest store.Digest
	// RKE2 is the release, such as v1.34.3+rke2r1.
	RKE2 string
	// Size is that of its payloads, in bytes.
	Size      int64
	Platforms []Platform
	// NeedsSite means that a node takes the bundle only with a site file.
	NeedsSite bool
	// Secrets names those that each site must supply.
	Secrets []string
}

// Platform is the part of a bundle for one architecture.
type Platform struct {
	// Arch is amd64 or arm64.
	Arch string
	// Images are the references of the container images, RKE2's own included.
	Images []string
}

// OpenOptions are the settings of Open.
type OpenOptions struct {
	Network Network
}

// Open describes the bundle at location: a directory, an exported file, or a reference with a registry's host.
// It reads no payload and checks no signature, so trust the result only if Verify returns the same digest.
// A site file is not a bundle, and gives an error that matches ErrInput.
func Open(ctx context.Context, location string, o OpenOptions) (Bundle, error) {
	a, err := artifact.Open(ctx, location, o.Network.connect)
	if err != nil {
		return Bundle{}, err
	}
	defer a.Close()
	report, err := a.DescribeBundle(ctx)
	if err != nil {
		return Bundle{}, err
	}
	b := Bundle{Name: report.Name, Digest: report.Digest, RKE2: report.Versions.RKE2, Size: report.Size, NeedsSite: report.NeedsSite}
	for _, secret := range report.Secrets {
		b.Secrets = append(b.Secrets, secret.Name)
	}
	for _, p := range report.Platforms {
		platform := Platform{Arch: string(p.Arch)}
		for _, image := range p.Images {
			platform.Images = append(platform.Images, image.Ref)
		}
		b.Platforms = append(b.Platforms, platform)
	}
	return b, nil
}
