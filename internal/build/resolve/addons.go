package resolve

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/build/addon/podsecurity"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/fetch"
)

// addons pins the charts and downloaded manifests into locked, and renders every add-on.
func (r *resolver) addons(ctx context.Context, locked *lock.Lock) ([]addon.Rendered, error) {
	pinned := make([]lock.Addon, len(r.profile.Addons))
	findings := make([][]profile.Finding, len(r.profile.Addons))
	group, pinning := errgroup.WithContext(ctx)
	for i, wanted := range r.profile.Addons {
		group.Go(func() (err error) {
			pinned[i], findings[i], err = r.addon(pinning, wanted)
			return addon.Blame(wanted, err)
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
	// Check for secrets before rendering, because a template error may quote a value.
	if err := r.checkAddonSecrets(ctx, loaded, locked); err != nil {
		return nil, err
	}
	r.warnAll(podsecurity.Warnings(r.profile, locked.RKE2.Version))
	rendered, err := r.render(ctx, locked, loaded, findings)
	if err != nil {
		return nil, err
	}
	// Generate the manifests now, so that an oversized add-on fails before the large downloads.
	files, err := addon.Files(ctx, r.profile, locked.RKE2.Version, loaded)
	if err != nil {
		return nil, err
	}
	return rendered, r.deliverAddons(locked, loaded, files)
}

// render takes the findings that came up while pinning each add-on.
func (r *resolver) render(ctx context.Context, locked *lock.Lock, loaded []addon.Addon, findings [][]profile.Finding) ([]addon.Rendered, error) {
	if r.profile.HasSites() {
		return r.renderSites(ctx, locked, loaded, slices.Concat(findings...))
	}
	rendered, err := addon.Render(ctx, r.profile, locked.RKE2.Version, loaded)
	for i, a := range rendered {
		r.warnAll(a.Warnings)
		rendered[i].Findings = slices.Concat(findings[i], a.Findings)
	}
	return rendered, err
}

// addon returns the add-on's pins, and the findings that come up while pinning.
func (r *resolver) addon(ctx context.Context, wanted profile.Addon) (lock.Addon, []profile.Finding, error) {
	pinned := lock.Addon{Name: wanted.Name, Absent: wanted.Absent}
	if wanted.Chart != nil {
		resolved, findings, err := r.chart(ctx, wanted)
		pinned.Chart = &resolved
		return pinned, findings, err
	}
	for _, source := range wanted.Manifests {
		if source.URL == "" {
			continue
		}
		input, err := r.pinURL(ctx, wanted.Name, fetch.Item{URL: source.URL, Digest: source.Digest, MaxSize: addon.MaxDownload})
		if err != nil {
			return pinned, nil, err
		}
		pinned.Manifests = append(pinned.Manifests, input)
	}
	return pinned, r.checkBareUninstall(ctx, wanted), nil
}

func (r *resolver) forCharts() chart.Sources {
	return chart.Sources{Fetcher: r.Fetcher, Store: r.Store, Registries: r.Registries, Warnf: r.warnf, Indexes: &r.indexes}
}

func (r *resolver) chart(ctx context.Context, wanted profile.Addon) (pinned lock.Chart, findings []profile.Finding, err error) {
	previous := r.Previous.Addon(wanted.Name).Chart
	// An absent add-on's chart must stay the one that was installed, so updating everything leaves it alone.
	if r.updating(wanted.Name) && (!wanted.Absent || slices.Contains(r.Update, wanted.Name)) {
		previous = nil
	}
	sources := r.forCharts()
	sources.IfChanged = r.notAsLocked(wanted.Name)
	sources.OnStale = func(stale chart.StaleSubchart) {
		findings = append(findings, profile.Finding{
			Name: "subchart/" + wanted.Name + "/" + stale.Name,
			Message: fmt.Sprintf("add-on %s: the Chart.yaml of %s asks for %s %s, but its charts/ has %s, which would be installed; remove that copy, and the right version is downloaded",
				wanted.Name, stale.Parent, stale.Name, stale.Wanted, stale.Present),
		})
	}
	pinned, err = chart.Resolve(ctx, sources, wanted.Chart, previous, r.mayPin)
	return pinned, findings, err
}

func (r *resolver) warnAll(warnings []string) {
	for _, warning := range warnings {
		r.warnf("%s", warning)
	}
}

// checkBareUninstall checks an add-on that became absent and lost its chart in the same edit of the profile. There is
// nothing to render, so it inspects the chart that the previous lock pins to see what the uninstall would delete.
func (r *resolver) checkBareUninstall(ctx context.Context, wanted profile.Addon) []profile.Finding {
	previous := r.Previous.Addon(wanted.Name)
	if !wanted.Absent || wanted.Chart != nil || previous.Absent || previous.Chart == nil {
		return nil
	}
	reason := "the chart that the lock pins cannot be read"
	if installed, err := chart.Reopen(ctx, r.forCharts(), *previous.Chart); err == nil {
		templates := installed.CascadingTemplates()
		if len(templates) == 0 {
			return nil
		}
		reason = "its chart has one in " + templates[0]
	}
	return []profile.Finding{{
		Name: "uninstall/" + wanted.Name,
		Message: fmt.Sprintf("add-on %s: uninstalling it may delete a CRD or a namespace with all that the cluster keeps there, since %s; "+
			"leave its chart and values in the entry, so that the build can tell", wanted.Name, reason),
	}}
}
