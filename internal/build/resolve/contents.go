package resolve

import (
	"context"
	"errors"
	"slices"

	"github.com/bundler/bundler/internal/build/scan"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/fetch"
)

// contents returns what the lock is to record of a platform's archives. Contents pin nothing, and compose works out
// whatever is missing or wrong. So they are added only with a new pin, and never under Options.Locked.
func (r *resolver) contents(ctx context.Context, arch rke2.Arch, platform lock.Platform) ([]lock.Contents, error) {
	previous := r.Previous.Platforms[arch]
	var all []lock.Contents
	for _, a := range scan.Archives(arch, platform) {
		contents, ok := previous.ContentsOf(arch, a.Input)
		kept := r.pins[a.URL] == a.Input && !r.updating(a.Part)
		wrong := !ok && slices.ContainsFunc(previous.Contents, func(c lock.Contents) bool { return c.Of == a.Name() })
		if kept && wrong {
			r.warnOfWrongContents(a)
		}
		if !r.Locked && (wrong || !kept) {
			var err error
			// A lock that has all its pins must stay usable offline.
			if contents, err = r.readContents(ctx, a); err != nil && !errors.Is(err, fetch.ErrOffline) {
				return nil, err
			}
			ok = err == nil
		}
		if ok {
			all = append(all, contents)
		}
	}
	if r.Locked {
		return previous.Contents, nil
	}
	return all, nil
}

func (r *resolver) readContents(ctx context.Context, a scan.Archive) (lock.Contents, error) {
	if _, err := r.Fetcher.Get(ctx, r.lockedItem(a.Input, a.Part)); err != nil {
		return lock.Contents{}, err
	}
	return a.Contents(ctx, r.Store)
}

func (r *resolver) warnOfWrongContents(a scan.Archive) {
	remedy := ""
	if r.Locked {
		remedy = "; run `" + r.LockCommand + "` to correct the lock"
	}
	r.warnf("the contents that the lock records for %s do not match their checksum, as after a merge, an edit or an upgrade of bundler, so they are read from the archive again%s", a.Name(), remedy)
}
