package outdated

import (
	"cmp"
	"context"
	"errors"

	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/spec/profile"
)

// charts leaves out absent add-ons, whose chart must stay the one that was installed.
func (c *checker) charts() (lookups []lookup) {
	for _, wanted := range c.profile.Addons {
		if wanted.Chart != nil && !wanted.Absent {
			lookups = append(lookups, func(ctx context.Context) []Item { return c.chart(ctx, wanted) })
		}
	}
	return lookups
}

func (c *checker) chart(ctx context.Context, wanted profile.Addon) []Item {
	sources := chart.Sources{Fetcher: c.Fetcher, Store: c.Store, Registries: c.Registries, Warnf: c.Warnf, Indexes: &c.indexes}
	previous := c.locked.Addon(wanted.Name).Chart
	if wanted.Chart.Repo != "" {
		offer := chart.Survey(ctx, sources, wanted.Chart, previous)
		if offer.Pinned == "" && wanted.Chart.Version != "" && wanted.Chart.VersionRange() == "" {
			// The profile itself pins an exact version.
			offer.Pinned, offer.PinnedDigest = cmp.Or(offer.Allowed, offer.Wanted), offer.AllowedDigest
		}
		return []Item{offered(wanted.Name, wanted.Name, offer)}
	}
	item := Item{Kind: KindChart, Name: wanted.Name, Wanted: wanted.Chart.Version}
	if previous != nil {
		item.Pinned = previous.Version
	}
	if wanted.Chart.URL != "" {
		item.Source = shown(wanted.Chart.URL)
		return []Item{item.unchecked("the URL of an archive lists no versions; give repo and chart to follow a repository")}
	}
	item.Source = wanted.Chart.Local.Name
	offers, err := chart.SurveyDependencies(ctx, sources, wanted.Chart, previous)
	if err != nil {
		return []Item{item.unknown(err)}
	}
	items := []Item{item.unchecked("it is a local chart")}
	for _, offer := range offers {
		items = append(items, offered(wanted.Name+"/"+offer.Name, wanted.Name, offer))
	}
	return items
}

// offered judges a chart from a repository. addon names the add-on that it belongs to.
func offered(name, addon string, offer chart.Offer) Item {
	item := Item{
		Kind: KindChart, Name: name, Source: offer.Repo + "/" + offer.Name, Wanted: offer.Wanted,
		Pinned: offer.Pinned, Allowed: offer.Allowed, Newest: offer.Newest,
	}
	// These errors are answers, which asking again would not change. A mirror may serve a tag and have no list of tags.
	answered := errors.Is(offer.Err, failure.Input) || errors.Is(offer.Err, registry.ErrNotFound)
	switch {
	case answered && offer.Allowed == "" && offer.Pinned != "" && chart.CompareVersions(offer.Newest, offer.Pinned) > 0:
		item.notef("updating the lock would fail: %v", offer.Err)
		return item.judged(addon)
	case offer.Err != nil && (!answered || offer.Allowed == ""):
		return item.unknown(offer.Err)
	case offer.Newest == "":
		item = item.unchecked("the repository or its mirror lists no versions to compare it with")
	default:
		// Of two spellings of one version, show the one that would be pinned.
		if chart.CompareVersions(offer.Newest, offer.Allowed) <= 0 {
			item.Newest = offer.Allowed
		}
		item = item.judged(addon)
	}
	switch {
	case offer.Pinned == "":
	case chart.CompareVersions(offer.Allowed, offer.Pinned) < 0:
		item.notef(goesBack)
	case offer.Allowed == offer.Pinned && offer.AllowedDigest != "" && offer.AllowedDigest != offer.PinnedDigest:
		item.State, item.Update = Outdated, addon
		item.notef("version %s was published again with other content (%s, now %s); find out why", offer.Pinned, offer.PinnedDigest.Short(), offer.AllowedDigest.Short())
	}
	return item
}
