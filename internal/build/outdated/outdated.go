// Package outdated compares what a profile and its lock pin with what upstream has. It changes nothing.
package outdated

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
)

const parallelLookups = 8

type checker struct {
	resolve.Sources
	profile *profile.Profile
	locked  *lock.Lock // empty if there is no lock
	pins    map[string]lock.Input
	indexes chart.Indexes
	outages outages
}

// lookup asks one source. A failure is part of its items, so that it hides no other source.
type lookup func(context.Context) []Item

// Check asks every source of a profile what it has. locked may be nil. The error is that of ctx; see Report.Err for
// the sources that gave no answer.
func Check(ctx context.Context, prof *profile.Profile, locked *lock.Lock, sources resolve.Sources) (Report, error) {
	c := &checker{Sources: sources, profile: prof, locked: cmp.Or(locked, &lock.Lock{})}
	c.pins = c.locked.Pins()
	defer c.indexes.Close()
	lookups := slices.Concat([]lookup{c.release, c.cniPlugins, c.packages}, c.charts(), c.downloads(), c.bases(), c.images())
	found := make([][]Item, len(lookups))
	var group errgroup.Group
	group.SetLimit(parallelLookups)
	for i, ask := range lookups {
		group.Go(func() error {
			found[i] = ask(ctx)
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return Report{}, err
	}
	return newReport(slices.Concat(found...)), nil
}

// fixed returns a lookup that makes no request.
func fixed(item Item) lookup { return func(context.Context) []Item { return []Item{item} } }

func (c *checker) packages(context.Context) []Item {
	if c.profile.RPM == nil {
		return nil
	}
	return []Item{Item{Kind: KindRPM, Name: "packages"}.unchecked("only choosing them again can tell; `" + c.LockCommand + " --update rpm` does, and lists what changed")}
}
