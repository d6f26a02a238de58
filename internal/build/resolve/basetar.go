package resolve

import (
	"context"

	"github.com/bundler/bundler/internal/build/osimage/osbase"
	"github.com/bundler/bundler/internal/build/stamp"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/store"
)

// pinTar does not read a tar that is untouched since it was found to match old. The pin then has no Stamp, so OpenBase
// still hashes the tar before any of it goes into a disk.
func (r *resolver) pinTar(ctx context.Context, local profile.Path, old *lock.Base) (*lock.Base, error) {
	pin := &lock.Base{Tar: local.Name}
	blob, known := stamp.Recall(r.Store, local.Host)
	if known && old != nil && old.Digest == blob.Digest && !r.updating(PartOS) {
		pin.Size, pin.Digest = blob.Size, blob.Digest
		return pin, nil
	}
	blob, err := stamp.Hash(r.Store, local.Host, func() (store.Blob, error) {
		tar, err := osbase.OpenTar(local.Host)
		if err != nil {
			return store.Blob{}, err
		}
		defer tar.Close()
		pin.Stamp = tar.Stamp()
		return tar.Hash(ctx)
	})
	pin.Size, pin.Digest = blob.Size, blob.Digest
	return pin, err
}
