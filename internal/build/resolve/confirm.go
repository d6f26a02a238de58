package resolve

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/spec/imageref"
)

// confirmTimeout keeps a listing quick where registries are out of reach.
const confirmTimeout = 15 * time.Second

// indirect reports whether no container, list or setting states the image, so that bundler alone took it for one.
func (n need) indirect() bool {
	return !slices.ContainsFunc(n, func(use addon.Use) bool { return !use.Indirect })
}

// confirm asks the registries about the indirect images that are neither pinned nor released with RKE2. It reports
// which are absent, and warns if a build would fail for that. A request that fails counts as present.
func (r *resolver) confirm(ctx context.Context, needs []need, released []addon.Use) []bool {
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	known := map[string]bool{}
	for _, used := range r.Previous.Images {
		known[used.Ref] = true
	}
	for _, use := range released {
		known[use.Ref] = true
	}
	absent, dropped, missing := make([]bool, len(needs)), make([]error, len(needs)), make([]error, len(needs))
	var group errgroup.Group
	group.SetLimit(parallelLookups)
	for i, n := range needs {
		absent[i] = r.knownAbsent(n)
		if absent[i] || known[n.ref()] || !n.indirect() && !n.guessed() {
			continue
		}
		group.Go(func() error {
			err := r.lookUp(ctx, n)
			absent[i] = r.isAbsent(ctx, n, err)
			switch {
			case absent[i] && n.guessed():
				dropped[i] = err
			case absent[i]:
				missing[i] = explainAbsent(n, err)
			case err != nil:
				return fmt.Errorf("%s: %w", n.ref(), err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		r.warnf("some images are listed although their registry did not confirm them, and a build will fail unless it does: %v", err)
	}
	r.warnDropped(needs, dropped)
	if err := errors.Join(missing...); err != nil {
		r.warnf("a build will fail, since it cannot pull %v", err)
	}
	return absent
}

func (r *resolver) lookUp(ctx context.Context, n need) error {
	ref, err := imageref.Parse(n.ref())
	if err == nil {
		_, err = r.Registries.Repository(ref, nil).Resolve(ctx)
	}
	return err
}
