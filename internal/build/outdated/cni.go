package outdated

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/Masterminds/semver/v3"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/fetch"
)

const maxChecksum = 1 << 20

func (c *checker) cniPlugins(ctx context.Context) []Item {
	if c.profile.CNIPlugins == nil {
		return nil
	}
	version := c.profile.CNIPlugins.Version
	item := Item{Kind: KindCNIPlugins, Name: "CNI plugins", Wanted: version, Pinned: version, Allowed: version}
	pins := c.locked.Platforms[c.profile.Arch[0]].CNIPlugins
	if len(pins) > 0 && !slices.ContainsFunc(pins, func(pin lock.CNIPlugins) bool { return pin.Version == version }) {
		item.Pinned = pins[len(pins)-1].Version
	}
	wanted, err := semver.NewVersion(version)
	if err != nil {
		return []Item{item.unknown(failure.Input.Mark(err))}
	}

	newest, err := c.latestPlugins(ctx)
	if resolve.MayBeAbsent(err) {
		const lack = "the mirror lacks " + rke2.LatestCNIPluginsURL + ", so only the next few version numbers were tried; save the redirect's target as that file"
		newest, err = c.probePlugins(ctx, *wanted, err)
		if err == nil && newest.Equal(wanted) && item.Pinned == item.Allowed {
			return []Item{item.unchecked(lack)}
		}
		if err == nil {
			item.notef("%s", lack)
		}
	}
	if err != nil {
		return []Item{item.unknown(err)}
	}
	item.Newest = version
	if newest.GreaterThan(wanted) {
		item.Newest = newest.String()
	}
	return []Item{item.judged(resolve.PartCNIPlugins)}
}

func (c *checker) latestPlugins(ctx context.Context) (*semver.Version, error) {
	location, err := c.Fetcher.Redirect(ctx, rke2.LatestCNIPluginsURL)
	if err != nil {
		return nil, err
	}
	version, err := semver.NewVersion(path.Base(location))
	if err != nil {
		return nil, failure.Network.Errorf("%s did not name a release; check the mirror or the proxy", rke2.LatestCNIPluginsURL)
	}
	return version, nil
}

// maxProbeSteps ends the search on a server that answers every address.
const maxProbeSteps = 30

// probePlugins finds the newest release on a mirror that holds only release files, by asking for the checksums of the
// versions that could follow. Version numbers have holes, so it looks a little ahead. absence is the error for the
// redirect. If that is a 403, it means a missing file only from a server that gives the version in use.
func (c *checker) probePlugins(ctx context.Context, from semver.Version, absence error) (*semver.Version, error) {
	if !errors.Is(absence, fetch.ErrNotFound) && c.hasPlugins(ctx, from) != nil {
		return nil, absence
	}
search:
	for range maxProbeSteps {
		minor := from.IncMinor()
		for _, next := range []semver.Version{from.IncMajor(), minor.IncMinor(), minor.IncMinor().IncPatch(), minor, minor.IncPatch(), from.IncPatch()} {
			if err := c.hasPlugins(ctx, next); err == nil {
				from = next
				continue search
			} else if !resolve.MayBeAbsent(err) {
				return nil, err
			}
		}
		return &from, nil
	}
	return nil, failure.Network.Errorf("the mirror claims to have every version of the plugins; give it %s", rke2.LatestCNIPluginsURL)
}

func (c *checker) hasPlugins(ctx context.Context, version semver.Version) error {
	address := rke2.CNIPluginsURL(version.String(), c.profile.Arch[0]) + ".sha256"
	if _, err := c.Fetcher.Size(ctx, fetch.Item{URL: address, MaxSize: maxChecksum}); err != nil {
		return fmt.Errorf("looking for version %s: %w", version.String(), err)
	}
	return nil
}
