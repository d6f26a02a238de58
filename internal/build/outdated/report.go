package outdated

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Kind is what an item is.
type Kind string

// The kinds of item, in the order of a report.
const (
	KindRKE2       Kind = "rke2"
	KindCNIPlugins Kind = "cniPlugins"
	KindRPM        Kind = "rpm"
	KindChart      Kind = "chart"
	KindManifest   Kind = "manifest"
	KindImageList  Kind = "imageList"
	KindBase       Kind = "base"
	KindImage      Kind = "image"
)

// State is the verdict on an item.
type State string

const (
	// Current means that upstream answered, and has nothing newer.
	Current State = "current"
	// Outdated means that upstream has something newer, or that updating the lock would change the pin.
	Outdated State = "outdated"
	// Unpinned means that nothing pins the item yet, and that a lock would take the newest.
	Unpinned State = "unpinned"
	// Unchecked means that there is no source to ask.
	Unchecked State = "unchecked"
	// Unknown means that asking the source failed.
	Unknown State = "unknown"
)

// Item is one thing that a profile takes from upstream. Scripts rely on its JSON keys.
type Item struct {
	Kind  Kind   `json:"kind"`
	Name  string `json:"name"`
	State State  `json:"state"`
	// Source is a chart's address or path.
	Source string `json:"source,omitempty"`
	// Wanted is the version, range or channel that the profile gives.
	Wanted string `json:"wanted,omitempty"`
	// These are versions, or digests for what has no version. Allowed is what `lock --update` would pin. Each is ""
	// if it is not known.
	Pinned  string `json:"pinned"`
	Allowed string `json:"allowed"`
	Newest  string `json:"newest"`
	// Update is the name to give to `lock --update`, if that would change the pin and skip no minor version of RKE2.
	Update   string    `json:"update,omitempty"`
	Channels *Channels `json:"channels,omitempty"`
	Notes    []string  `json:"notes,omitempty"`
	Error    string    `json:"error,omitempty"`

	err error
}

// Channels holds the releases of RKE2 that matter to an upgrade. Each is zero if the channel server does not name it.
type Channels struct {
	// Patch is the newest release of the pinned minor version, and NextMinor that of the one after it.
	Patch     rke2.Version `json:"patch,omitzero"`
	NextMinor rke2.Version `json:"nextMinor,omitzero"`
	Stable    rke2.Version `json:"stable,omitzero"`
}

const goesBack = "updating the lock would go back to an older version"

func (it *Item) notef(format string, args ...any) {
	it.Notes = append(it.Notes, fmt.Sprintf(format, args...))
}

func (it Item) unchecked(reason string) Item {
	it.State = Unchecked
	it.notef("cannot be checked: %s", reason)
	return it
}

func (it Item) unknown(err error) Item {
	it.State, it.Error, it.err = Unknown, err.Error(), err
	return it
}

// judged sets the state of an item whose source has answered. part is the item's name for `lock --update`.
func (it Item) judged(part string) Item {
	switch {
	case it.Pinned != "" && it.Allowed != "" && it.Allowed != it.Pinned:
		it.State, it.Update = Outdated, part
	case it.Newest != cmp.Or(it.Pinned, it.Allowed):
		it.State = Outdated
	case it.Pinned == "":
		it.State = Unpinned
	default:
		it.State = Current
	}
	return it
}

// Title names the item in a message.
func (it Item) Title() string {
	if it.Kind == KindRKE2 || it.Kind == KindCNIPlugins {
		return it.Name
	}
	return string(it.Kind) + " " + it.Name
}

// Report is the result of Check. Scripts rely on its JSON keys.
type Report struct {
	// Outdated and Unknown count the items in those states.
	Outdated int    `json:"outdated"`
	Unknown  int    `json:"unknown"`
	Items    []Item `json:"items"`
}

func newReport(items []Item) Report {
	r := Report{Items: items}
	r.Outdated, r.Unknown = r.Count(Outdated), r.Count(Unknown)
	return r
}

// Count returns how many items are in a state.
func (r Report) Count(state State) (n int) {
	for _, it := range r.Items {
		if it.State == state {
			n++
		}
	}
	return n
}

// Err says why the unknown items are unknown, or is nil if there are none.
func (r Report) Err() error {
	var errs []error
	for _, it := range r.Items {
		if it.err != nil {
			errs = append(errs, fmt.Errorf("%s is unknown: %w", it.Title(), it.err))
		}
	}
	return failure.Network.Mark(errors.Join(errs...))
}
