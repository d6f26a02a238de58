package diff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// Fact names one thing that is known of an item.
type Fact string

const (
	factVersion   Fact = "version"
	factValue     Fact = "value"
	factChart     Fact = "chart"
	factRef       Fact = "ref"
	factURL       Fact = "url"
	factPath      Fact = "path"
	factType      Fact = "type"
	factDigest    Fact = "digest"
	factManifest  Fact = "manifest"
	factArch      Fact = "arch"
	factSource    Fact = "source"
	factMode      Fact = "mode"
	factOwner     Fact = "owner"
	factGroup     Fact = "group"
	factLink      Fact = "link"
	factRole      Fact = "role"
	factBootstrap Fact = "bootstrap"
	factMAC       Fact = "mac"
	factAddress   Fact = "address"
	factGateway   Fact = "gateway"
	factLabels    Fact = "labels"
	factTaints    Fact = "taints"
)

var (
	allFacts = []Fact{
		factVersion, factValue, factChart, factRef, factURL, factPath, factType, factDigest, factManifest, factArch, factSource,
		factMode, factOwner, factGroup, factLink, factRole, factBootstrap, factMAC, factAddress, factGateway, factLabels, factTaints,
	}
	// archFacts may differ between architectures within one Change.
	archFacts = []Fact{factURL, factPath, factDigest, factManifest, factArch}
)

// Facts describes an item on one side. No value is empty.
type Facts map[Fact]string

// Kind is what became of an item.
type Kind string

// The kinds of change.
const (
	Added   Kind = "added"
	Removed Kind = "removed"
	Changed Kind = "changed"
)

// Pair is an item before and after. A side that lacks the item is nil.
type Pair struct {
	Old Facts `json:"old,omitempty"`
	New Facts `json:"new,omitempty"`
}

// Change is what became of one item, on every architecture where the same became of it.
type Change struct {
	Name      string      `json:"name"`
	Kind      Kind        `json:"change"`
	Downgrade bool        `json:"downgrade"`
	Facts     []Fact      `json:"facts,omitempty"` // those that differ, if Kind is Changed
	Arches    []rke2.Arch `json:"arches,omitempty"`
	// Pair holds what is true of all Arches, and ByArch the rest.
	Pair
	ByArch map[rke2.Arch]Pair `json:"byArch,omitempty"`

	unpacked bool
}

// item is a thing on one side. Several may have one name, such as two tags of an image.
type item struct {
	name  string
	facts Facts
	// slot tells apart items of one name, and is equal for those that stand for each other.
	slot string
	// content, if set, finds the item again under another name.
	content string
	// unpacked marks a member of an upstream archive.
	unpacked bool
}

// lister gives a side's items for an architecture.
type lister func(Side, rke2.Arch) []item

// older reports whether the version next is below old.
type older func(next, old string) bool

// once compares what no architecture has to itself.
func (r *Report) once(list func(Side) []item, isOlder older) []Change {
	changes := compare(list(r.Old), list(r.New), isOlder)
	slices.SortStableFunc(changes, byName)
	return changes
}

// each compares the architectures that both sides have, and says once what is alike. With none, it returns nil.
func (r *Report) each(list lister, isOlder older) []Change {
	if len(r.shared) == 0 {
		return nil
	}
	changes, index := []Change{}, map[string]int{}
	for _, arch := range r.shared {
		seen := map[string]int{}
		for _, c := range compare(list(r.Old, arch), list(r.New, arch), isOlder) {
			pattern := strings.NewReplacer(string(arch), "*", arch.RPM(), "*").Replace(c.Name)
			key := fmt.Sprintf("%q %s %q %q %q", pattern, c.Kind, c.Facts, without(c.Old, archFacts), without(c.New, archFacts))
			seen[key]++
			key += fmt.Sprint(seen[key])
			i, found := index[key]
			if !found {
				i, index[key], c.ByArch = len(changes), len(changes), map[rke2.Arch]Pair{}
				changes = append(changes, c)
			} else if changes[i].Name != c.Name {
				changes[i].Name = pattern
			}
			changes[i].Arches, changes[i].ByArch[arch] = append(changes[i].Arches, arch), c.Pair
		}
	}
	for i := range changes {
		changes[i].factor()
	}
	slices.SortStableFunc(changes, byName)
	return changes
}

func byName(a, b Change) int { return cmp.Compare(a.Name, b.Name) }

func without(facts Facts, names []Fact) Facts {
	facts = maps.Clone(facts)
	maps.DeleteFunc(facts, func(name Fact, _ string) bool { return slices.Contains(names, name) })
	return facts
}

// factor leaves each fact in Pair or in ByArch, not in both.
func (c *Change) factor() {
	var varying []Fact
	for _, pair := range c.ByArch {
		varying = slices.Concat(varying, differing(c.Old, pair.Old), differing(c.New, pair.New))
	}
	if len(varying) == 0 {
		c.ByArch = nil
		return
	}
	common := slices.DeleteFunc(slices.Clone(allFacts), func(name Fact) bool { return slices.Contains(varying, name) })
	c.Pair = Pair{without(c.Old, varying), without(c.New, varying)}
	for arch, pair := range c.ByArch {
		c.ByArch[arch] = Pair{without(pair.Old, common), without(pair.New, common)}
	}
}

func differing(a, b Facts) []Fact {
	return slices.DeleteFunc(slices.Clone(allFacts), func(name Fact) bool { return a[name] == b[name] })
}

// compare pairs items in rounds, from the surest likeness to the loosest. What is left is added or removed.
func compare(old, next []item, isOlder older) []Change {
	for _, it := range slices.Concat(old, next) {
		maps.DeleteFunc(it.facts, func(_ Fact, value string) bool { return value == "" })
	}
	changes := []Change{}
	changed := func(from, to item) {
		c := Change{Name: to.name, Kind: Changed, Facts: differing(from.facts, to.facts), Pair: Pair{from.facts, to.facts}}
		c.Downgrade = isOlder != nil && from.name == to.name && isOlder(to.facts[factVersion], from.facts[factVersion])
		if len(c.Facts) > 0 {
			changes = append(changes, c)
		}
	}
	old, next = match(old, next, false, changed, func(it item) string { return fmt.Sprintf("%q %q", it.name, it.facts) })
	old, next = match(old, next, false, changed, func(it item) string { return fmt.Sprintf("%q %q", it.name, it.slot) })
	old, next = match(old, next, false, changed, func(it item) string { return it.content })
	old, next = match(old, next, true, changed, func(it item) string { return it.name })
	for _, it := range old {
		changes = append(changes, Change{Name: it.name, Kind: Removed, Pair: Pair{Old: it.facts}, unpacked: it.unpacked})
	}
	for _, it := range next {
		changes = append(changes, Change{Name: it.name, Kind: Added, Pair: Pair{New: it.facts}, unpacked: it.unpacked})
	}
	return changes
}

// match hands pair the items whose keys are equal and not empty, and returns the rest.
// With alone, a key must belong to one item on each side.
func match(old, next []item, alone bool, pair func(from, to item), key func(item) string) (restOld, restNext []item) {
	waiting, rivals := map[string][]int{}, map[string]int{}
	for i, it := range old {
		k := key(it)
		waiting[k] = append(waiting[k], i)
	}
	for _, it := range next {
		rivals[key(it)]++
	}
	taken := make([]bool, len(old))
	for _, it := range next {
		k := key(it)
		if k == "" || len(waiting[k]) == 0 || alone && len(waiting[k])+rivals[k] > 2 {
			restNext = append(restNext, it)
			continue
		}
		pair(old[waiting[k][0]], it)
		taken[waiting[k][0]], waiting[k] = true, waiting[k][1:]
	}
	for i, it := range old {
		if !taken[i] {
			restOld = append(restOld, it)
		}
	}
	return restOld, restNext
}
