package resolve

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/addon"
	"github.com/bundler/bundler/internal/chart"
	"github.com/bundler/bundler/internal/lock"
	"github.com/bundler/bundler/internal/profile"
	"github.com/bundler/bundler/pkg/fetch"
)

// addons pins the charts and downloaded manifests in locked, and renders them.
func (r *resolver) addons(ctx context.Context, locked *lock.Lock) ([]addon.Rendered, error) {
	pinned := make([]lock.Addon, len(r.profile.Addons))
	group, ctx := errgroup.WithContext(ctx)
	for i, wanted := range r.profile.Addons {
		group.Go(func() (err error) {
			pinned[i], err = r.addon(ctx, wanted)
			return addon.Blame(wanted, r.explainMismatch(err, wanted.Name))
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	locked.Addons = slices.DeleteFunc(pinned, func(a lock.Addon) bool { return a.Chart == nil && a.Manifests == nil && !a.Absent })
	slices.SortFunc(locked.Addons, func(a, b lock.Addon) int { return cmp.Compare(a.Name, b.Name) })

	loaded, err := addon.Load(r.profile, locked, r.Store)
	if err != nil {
		return nil, err
	}
	rendered, err := addon.Render(r.profile, locked.RKE2.Version, loaded)
	for _, a := range rendered {
		r.warnOf(a.Warnings)
	}
	if err != nil {
		return nil, err
	}
	// What cannot be delivered is better known before the large downloads.
	files, err := addon.Files(r.profile, locked.RKE2.Version, loaded)
	if err != nil {
		return nil, err
	}
	return rendered, r.deliverAddons(locked, loaded, files)
}

func (r *resolver) addon(ctx context.Context, wanted profile.Addon) (lock.Addon, error) {
	pinned := lock.Addon{Name: wanted.Name, Absent: wanted.Absent}
	if wanted.Chart != nil {
		previous := r.Previous.Addon(wanted.Name).Chart
		if r.updating(wanted.Name) {
			previous = nil
		}
		sources := chart.Sources{Fetcher: r.Fetcher, Store: r.Store, Registries: r.Registries, Warnf: r.warnf, Indexes: &r.indexes}
		resolved, err := chart.Resolve(ctx, sources, wanted.Chart, previous, r.mayPin)
		pinned.Chart = &resolved
		return pinned, err
	}
	for _, source := range wanted.Manifests {
		if source.URL == "" {
			continue
		}
		input, err := r.manifest(ctx, wanted.Name, source)
		if err != nil {
			return pinned, err
		}
		pinned.Manifests = append(pinned.Manifests, input)
	}
	return pinned, nil
}

// manifest follows a digest that the profile states, and otherwise the lock.
func (r *resolver) manifest(ctx context.Context, part string, source profile.Manifest) (lock.Input, error) {
	item := fetch.Item{URL: source.URL, Digest: source.Digest, MaxSize: addon.MaxDownload}
	if old, ok := r.kept(part, source.URL); ok && (source.Digest == "" || source.Digest == old.Digest) {
		item = itemFor(old)
	} else if err := r.mayPin(source.URL); err != nil {
		return lock.Input{}, err
	}
	blob, err := r.Fetcher.Get(ctx, item)
	return lock.NewInput(source.URL, blob), err
}

func (r *resolver) mayPin(what string) error { return r.mayChange("%s", what) }

func (r *resolver) warnOf(warnings []string) {
	for _, warning := range warnings {
		r.warnf("%s", warning)
	}
}
