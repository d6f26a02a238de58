package outdated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/fetch"
)

// answer is what the channel server says about one channel.
type answer struct {
	version rke2.Version
	err     error
}

// answers holds one answer for each channel that was asked for.
type answers map[rke2.Channel]answer

func seriesOf(v rke2.Version, ahead int) rke2.Channel {
	return rke2.Channel(fmt.Sprintf("v%d.%d", v.Major, v.Minor+ahead))
}

// ask adds the answers for the channels that known lacks.
func (c *checker) ask(ctx context.Context, known answers, channels ...rke2.Channel) {
	channels = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(channels))), func(channel rke2.Channel) bool {
		_, asked := known[channel]
		return asked
	})
	found := make([]answer, len(channels))
	var group sync.WaitGroup
	for i, channel := range channels {
		group.Go(func() { found[i].version, found[i].err = resolve.LookUpChannel(ctx, c.Fetcher, channel) })
	}
	group.Wait()
	for i, channel := range channels {
		known[channel] = found[i]
	}
}

// newest returns the newest final release of a series, or of any series if that is "". It returns zero if there is none.
func (known answers) newest(series rke2.Channel) (best rke2.Version) {
	for _, a := range known {
		if a.err == nil && a.version.Pre == "" && (series == "" || seriesOf(a.version, 0) == series) {
			best = later(best, a.version)
		}
	}
	return best
}

func later(a, b rke2.Version) rke2.Version {
	return slices.MaxFunc([]rke2.Version{a, b}, rke2.Version.Compare)
}

// failure returns the first error of the channels, other than that one does not exist. The next minor version may not
// be out yet, and a mirror may copy only some channels. A 403 means that only from a server that gives other channels.
func (known answers) failure(channels []rke2.Channel) error {
	hasAny := slices.ContainsFunc(channels, known.has)
	for _, channel := range channels {
		err := known[channel].err
		absent := errors.Is(err, fetch.ErrNotFound) || hasAny && resolve.MayBeAbsent(err)
		if err != nil && !absent {
			return err
		}
	}
	return nil
}

func (known answers) has(channel rke2.Channel) bool { return known[channel].version != rke2.Version{} }

func text(v rke2.Version) string {
	if v == (rke2.Version{}) {
		return ""
	}
	return v.String()
}

func (c *checker) release(ctx context.Context) []Item {
	wanted, known := c.profile.RKE2, answers{}
	pinned, allowed := cmp.Or(c.locked.RKE2.Version, wanted.Version), wanted.Version
	var err error
	if wanted.Channel != "" {
		c.ask(ctx, known, wanted.Channel)
		allowed, err = known[wanted.Channel].version, known[wanted.Channel].err
	}
	item := Item{Kind: KindRKE2, Name: "RKE2", Wanted: cmp.Or(string(wanted.Channel), text(wanted.Version)), Pinned: text(pinned), Allowed: text(allowed)}
	from := cmp.Or(pinned, allowed)
	// A mirror that lacks the profile's channel may still have others.
	if err != nil && (item.Pinned == "" || !resolve.MayBeAbsent(err)) {
		return []Item{item.unknown(err)}
	}

	series, next := seriesOf(from, 0), seriesOf(from, 1)
	channels := []rke2.Channel{series, "stable", "latest", next}
	c.ask(ctx, known, channels...)
	item.Channels = &Channels{Patch: known.newest(series), NextMinor: known.newest(next), Stable: known["stable"].version}
	newest := later(later(from, allowed), known.newest(""))
	item.adviseUpgrade(from, newest)
	if newest != from {
		item.Newest = newest.String()
	}
	if err := cmp.Or(err, known.failure(channels)); err != nil {
		return []Item{item.unknown(err)}
	}
	if !known.has(series) && item.Channels.Patch == (rke2.Version{}) {
		lack := fmt.Sprintf("the channel server or its mirror lacks %s; on a static mirror, save the redirect's target as that file", series.URL())
		if newest == from && allowed == from {
			return []Item{item.unchecked(lack)}
		}
		item.notef("the newest patch of %s is not known, since %s", series, lack)
	}
	if !slices.ContainsFunc(channels[1:], known.has) {
		item.notef("newer minor versions are not known, since the channel server or its mirror lacks the channel stable")
	}
	item.Newest = newest.String()
	item = item.judged(resolve.PartRKE2)
	switch {
	case allowed.Minor > from.Minor+1:
		item.Update = ""
		item.notef("updating the lock would skip a minor version; set rke2.version to %s first", next)
	case allowed.Compare(from) < 0:
		item.notef(goesBack)
	}
	return []Item{item}
}

// adviseUpgrade notes the releases to which a cluster that runs from can go in one step.
func (it *Item) adviseUpgrade(from, newest rke2.Version) {
	if patch := it.Channels.Patch; patch.Compare(from) > 0 {
		it.notef("the newest patch of %s is %s", seriesOf(from, 0), patch)
	}
	next := cmp.Or(text(it.Channels.NextMinor), string(seriesOf(from, 1)))
	switch {
	case newest.Minor > from.Minor+1:
		it.notef("a cluster cannot skip a minor version, so go to %s first", next)
	case newest.Minor > from.Minor:
		it.notef("the next minor version is %s", next)
	}
	if stable := it.Channels.Stable; stable != (rke2.Version{}) && (newest != from || it.Channels.Patch == rke2.Version{}) {
		it.notef("the channel stable has %s", stable)
	}
}
