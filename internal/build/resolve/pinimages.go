package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/build/image"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/lock"
)

const parallelLookups = 8

// pinImages returns a pin for each need, or nil for a guess that its registry does not have. It reports all missing
// images together, but stops at the first error of any other kind.
func (r *resolver) pinImages(ctx context.Context, needs []need) ([]*lock.Image, error) {
	previous := map[string]*lock.Image{}
	for i, used := range r.Previous.Images {
		previous[used.Ref] = &r.Previous.Images[i].Image
	}
	pinned, dropped, missing := make([]*lock.Image, len(needs)), make([]error, len(needs)), make([]error, len(needs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLookups)
	for i, n := range needs {
		// An older lock has the host in lower case. Its digest is kept, so that respelling the name upgrades nothing.
		old := cmp.Or(previous[n.ref()], previous[imageref.CanonicalName(n.ref())])
		// A guess that was pinned once has proved to be an image, so an update must not drop it.
		mayDrop := n.guessed() && old == nil
		if r.updating(PartImages) || slices.ContainsFunc(n.sources(), r.updating) {
			old = nil
		} else if r.knownAbsent(n) {
			continue
		}
		group.Go(func() error {
			pin, err := image.Pin(ctx, r.forImages(), n.ref(), r.profile.Arch, old, r.mayPin)
			if errors.Is(err, ErrStale) && mayDrop && n.siteOnly() {
				err = r.lookUpSiteGuess(ctx, n)
			}
			switch {
			case err == nil:
				pinned[i] = &pin
			case errors.Is(err, ErrStale) && n.siteOnly():
				return r.forSites(n, fmt.Errorf("%w (%s)", err, n[0]))
			case errors.Is(err, ErrStale):
				return err
			case mayDrop && n.siteOnly() && r.cachedAbsent(n) && !r.isAbsent(ctx, n, err):
				// The registry is out of reach, and lacked the image when it was last asked.
			case old != nil || !r.isAbsent(ctx, n, err):
				return r.forSites(n, explainLookup(n, err))
			case mayDrop:
				dropped[i] = err
			default:
				missing[i] = r.forSites(n, explainAbsent(n, err))
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	r.warnDropped(needs, dropped)
	return pinned, errors.Join(missing...)
}
