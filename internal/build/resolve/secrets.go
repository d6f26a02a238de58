package resolve

import (
	"context"

	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// checkOwnSecrets searches the profile and its local files. It runs before any URL in the profile is requested.
func (r *resolver) checkOwnSecrets(ctx context.Context, version rke2.Version) error {
	if r.secrets == nil {
		return nil
	}
	r.secrets.Settings()
	if err := r.secrets.Files(ctx, version); err != nil {
		return err
	}
	return r.secrets.Err()
}

func (r *resolver) checkAddonSecrets(ctx context.Context, addons []addon.Addon, locked *lock.Lock) error {
	if r.secrets == nil {
		return nil
	}
	if err := r.secrets.Addons(ctx, addons, locked); err != nil {
		return err
	}
	return r.secrets.Err()
}

// checkDownloadedSecrets searches what the profile's files take from the pinned downloads.
func (r *resolver) checkDownloadedSecrets(ctx context.Context, arch rke2.Arch, pinned []lock.Input) error {
	for _, file := range r.profile.Files {
		if file.URL == "" {
			continue
		}
		address, member := file.Download(arch)
		input := inputAt(pinned, address)
		err := r.secrets.Download(ctx, file, input, member, func() error {
			_, err := r.Fetcher.Get(ctx, fileItem(input))
			return err
		})
		if err != nil {
			return file.At.Errorf("files: %s: %w", file.Path, err)
		}
	}
	return r.secrets.Err()
}
