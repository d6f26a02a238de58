package resolve

import (
	"context"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/pkg/fetch"
)

const (
	maxChecksums = 1 << 20
	maxDownload  = 64 << 30
)

func (r *resolver) updating(part string) bool {
	return slices.Contains(r.Update, part) || slices.Contains(r.Update, All)
}

// kept returns the earlier pin of an address, unless its part is being updated.
func (r *resolver) kept(part, address string) (lock.Input, bool) {
	input, ok := r.pins[address]
	return input, ok && !r.updating(part)
}

// mayChange must be called before anything new is pinned. It fails under Options.Locked.
func (r *resolver) mayChange(format string, args ...any) error {
	if r.Locked {
		return fmt.Errorf("%w: it does not pin %s", ErrStale, fmt.Sprintf(format, args...))
	}
	return nil
}

func (r *resolver) mayPin(what string) error { return r.mayChange("%s", what) }

// pin downloads an item and returns its pin. If the URL was pinned before and its content has changed, that is an error
// unless the update names this part explicitly. Updating All is not enough.
func (r *resolver) pin(ctx context.Context, part string, item fetch.Item) (lock.Input, error) {
	if old, ok := r.kept(part, item.URL); ok {
		if item.Digest != "" && item.Digest != old.Digest {
			return lock.Input{}, failure.Verification.Errorf("%s: upstream now lists %s, but the lock pins %s%s", item.URL, item.Digest, old.Digest, r.ifTrusted(part))
		}
		_, err := r.Fetcher.Get(ctx, r.lockedItem(old, part))
		return old, err
	}
	if item.MaxSize == 0 {
		item.MaxSize = maxDownload
	}
	blob, err := r.Fetcher.Get(ctx, item)
	if err != nil {
		return lock.Input{}, err
	}
	if old, ok := r.pins[item.URL]; ok && old.Digest != blob.Digest {
		change := fmt.Sprintf("%s has changed since it was locked (%s, now %s)", item.URL, old.Digest.Short(), blob.Digest.Short())
		// Release files never change, and only the lock protects them. Packages have signatures, and keys fingerprints.
		if part != PartRPM && !slices.Contains(r.Update, part) {
			return lock.Input{}, failure.Verification.Errorf("%s%s", change, r.ifTrusted(part))
		}
		r.warnf("%s; find out why before you ship it", change)
	}
	return lock.NewInput(item.URL, blob), nil
}

// pinURL pins a download that the profile names. Its digest there, if it has one, takes precedence over the previous lock.
func (r *resolver) pinURL(ctx context.Context, part string, wanted fetch.Item) (lock.Input, error) {
	item := wanted
	if old, ok := r.kept(part, wanted.URL); ok && (wanted.Digest == "" || wanted.Digest == old.Digest) {
		item = r.lockedItem(old, part)
	} else if err := r.mayPin(wanted.URL); err != nil {
		return lock.Input{}, err
	}
	if wanted.Digest != "" {
		item.Advice = notAsInProfile
	}
	blob, err := r.Fetcher.Get(ctx, item)
	return lock.NewInput(wanted.URL, blob), err
}

func (r *resolver) checksums(input lock.Input) (fetch.Checksums, error) {
	data, err := r.Store.Read(input.Digest, maxChecksums)
	if err != nil {
		return nil, err
	}
	sums, err := fetch.ParseChecksums(data)
	if err != nil {
		return nil, failure.Verification.Errorf("%s: %w", input.URL, err)
	}
	return sums, nil
}
