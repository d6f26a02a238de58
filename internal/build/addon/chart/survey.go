package chart

import (
	"cmp"
	"context"
	"os"
	"path"
	"slices"

	"github.com/Masterminds/semver/v3"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/store"
)

// Offer is what a repository has of a chart, beside what a lock pins.
type Offer struct {
	// Name is the chart's name in Repo, which has no login or query.
	Name, Repo string
	// Wanted is the version or range that is asked for, or "" for the newest.
	Wanted string
	// Pinned is "" if the lock does not pin this chart from this repository.
	Pinned       string
	PinnedDigest store.Digest
	// Allowed is the version that Resolve would choose without a lock. Its digest is "" if the index does not give it.
	Allowed       string
	AllowedDigest store.Digest
	// Newest is the newest stable version, or "" if there is none. Pre-releases count if Allowed is one that no stable
	// version follows.
	Newest string
	// Err says why Allowed or Newest is not known.
	Err error
}

// Survey says what the repository of wanted has. previous may be nil. It downloads no chart, and stores nothing.
func Survey(ctx context.Context, src Sources, wanted *profile.Chart, previous *lock.Chart) Offer {
	r := newResolver(src, wanted, previous)
	offer := r.survey(ctx, need{repo: wanted.Repo, name: wanted.Name, want: selectorFor(wanted)})
	if r.previous.Repo == wanted.Repo && r.previous.Name == wanted.Name {
		offer.Pinned, offer.PinnedDigest = r.previous.Version, r.previous.Digest
	}
	return offer
}

// SurveyDependencies is Survey for each dependency that must be downloaded for a local chart.
func SurveyDependencies(ctx context.Context, src Sources, wanted *profile.Chart, previous *lock.Chart) ([]Offer, error) {
	if info, err := os.Stat(wanted.Local.Host); err != nil || !info.IsDir() {
		return nil, failure.Input.Mark(err)
	}
	r := newResolver(src, wanted, previous)
	tree := source{content: files{}, warnf: r.Warnf, onStale: r.OnStale}
	if _, err := tree.add(wanted.Local.Host, "", nil); err != nil {
		return nil, err
	}
	var offers []Offer
	for i, n := range tree.needs {
		if slices.Index(tree.needs, n) < i {
			continue
		}
		offer, pins := r.survey(ctx, n), r.previous.Dependencies
		at := slices.IndexFunc(pins, n.metBy)
		if at < 0 {
			at = slices.IndexFunc(pins, func(d lock.ChartDependency) bool { return d.Repo == n.repo && d.Name == n.name })
		}
		if at >= 0 {
			offer.Pinned, offer.PinnedDigest = pins[at].Version, pins[at].Digest
		}
		offers = append(offers, offer)
	}
	return offers, nil
}

func (r *resolver) survey(ctx context.Context, n need) Offer {
	offer := Offer{Name: n.name, Repo: redact(n.repo), Wanted: n.want.literal()}
	if isOCI(n.repo) {
		offer.Err = r.surveyRegistry(ctx, n.repo+"/"+n.name, n.want, &offer)
		return offer
	}
	allowed, err := r.lookUp(ctx, n.repo, n.name, n.want)
	offer.Allowed, offer.Err = allowed.Version, err
	offer.Newest = newestFor(allowed.Version, func(want selector) string {
		// This reads the same index, so it adds no failure but that there is no such version.
		found, _ := r.lookUp(ctx, n.repo, n.name, want)
		return found.Version
	})
	// For an oci:// address, an index may list the digest of the manifest and not that of the archive.
	if err == nil && !isOCI(allowed.URLs[0]) {
		offer.AllowedDigest, offer.Err = allowed.digest()
	}
	return offer
}

func (r *resolver) surveyRegistry(ctx context.Context, address string, want selector, offer *Offer) error {
	tags, listErr := r.tags(ctx, address)
	list := func() ([]string, error) { return tags, listErr }
	version, file, err := locateInRegistry(address, want, list, func(tagged string) (lock.ChartFile, error) {
		file, _, err := r.chartLayer(ctx, tagged)
		return file, err
	})
	if err == nil {
		offer.Allowed, offer.AllowedDigest = version, file.Digest
	}
	offer.Newest = newestFor(offer.Allowed, func(want selector) string {
		found, _ := want.chooseTag(path.Base(address), tags)
		return found
	})
	return cmp.Or(err, listErr)
}

// newestFor returns the newest version that a user of this one would consider. choose returns "" if none matches.
func newestFor(version string, choose func(selector) string) string {
	stable := choose(selector{})
	parsed, err := semver.NewVersion(version)
	if err == nil && parsed.Prerelease() != "" && CompareVersions(stable, version) <= 0 {
		return choose(selector{constraint: ">=0.0.0-0"})
	}
	return stable
}
