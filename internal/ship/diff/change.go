package diff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// Fact names an attribute of an item, such as its version.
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
	factSigner    Fact = "signer"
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
		factSigner, factMode, factOwner, factGroup, factLink, factRole, factBootstrap, factMAC, factAddress, factGateway, factLabels, factTaints,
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

// Change is what happened to one item, on all the architectures where the same happened to it.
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

// item is a package, image, file or the like on one side. Several may share a name, such as two tags of an image.
type item struct {
	name  string
	facts Facts
	// slot distinguishes items of one name. Items with the same name and slot on the two sides are paired.
	slot string
	// content, if set, is a digest by which a renamed item is paired.
	content string
	// unpacked marks a member of an upstream archive.
	unpacked bool
	// secret marks an item whose value is compared, but not shown.
	secret bool
}

// lister returns a side's items for an architecture.
type lister func(Side, rke2.Arch) []item

// olderFunc reports whether the version next is below old.
type olderFunc func(next, old string) bool

// compareOnce compares items that do not depend on the architecture.
func (r *Report) compareOnce(list func(Side) []item, isOlder olderFunc) []Change {
	changes := compare(list(r.Old), list(r.New), isOlder)
	slices.SortStableFunc(changes, byName)
	return changes
}

// compareByArch compares each architecture that both sides have, and merges equal changes. With none, it returns nil.
func (r *Report) compareByArch(list lister, isOlder olderFunc) []Change {
	if len(r.shared) == 0 {
		return nil
	}
	changes, index := []Change{}, map[string]int{}
	for _, arch := range r.shared {
		seen := map[string]int{}
		for _, c := range compare(list(r.Old, arch), list(r.New, arch), isOlder) {
			pattern := strings.NewReplacer(string(arch), "*", arch.RPM(), "*").Replace(c.Name)
			key := fmt.Sprintf("%q %s %q %q %q", pattern, c.Kind, c.Facts, omitFacts(c.Old, archFacts), omitFacts(c.New, archFacts))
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

func omitFacts(facts Facts, names []Fact) Facts {
	facts = maps.Clone(facts)
	maps.DeleteFunc(facts, func(name Fact, _ string) bool { return slices.Contains(names, name) })
	return facts
}

// factor moves the facts that all architectures share to Pair, and leaves only the others in ByArch.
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
	c.Pair = Pair{omitFacts(c.Old, varying), omitFacts(c.New, varying)}
	for arch, pair := range c.ByArch {
		c.ByArch[arch] = Pair{omitFacts(pair.Old, common), omitFacts(pair.New, common)}
	}
}

func differing(a, b Facts) []Fact {
	return slices.DeleteFunc(slices.Clone(allFacts), func(name Fact) bool { return a[name] == b[name] })
}

// compare pairs items in rounds, from the strictest match to the loosest. Unpaired items were added or removed.
func compare(old, next []item, isOlder olderFunc) []Change {
	for _, it := range slices.Concat(old, next) {
		maps.DeleteFunc(it.facts, func(_ Fact, value string) bool { return value == "" })
	}
	changes := []Change{}
	changed := func(from, to item) {
		c := Change{Name: to.name, Kind: Changed, Facts: differing(from.facts, to.facts), Pair: Pair{from.facts, to.facts}}
		c.Downgrade = isOlder != nil && from.name == to.name && isOlder(to.facts[factVersion], from.facts[factVersion])
		if len(c.Facts) > 0 {
			changes = append(changes, c.hidden(from.secret || to.secret))
		}
	}
	old, next = match(old, next, false, changed, func(it item) string { return fmt.Sprintf("%q %q", it.name, it.facts) })
	old, next = match(old, next, false, changed, func(it item) string { return fmt.Sprintf("%q %q", it.name, it.slot) })
	old, next = match(old, next, false, changed, func(it item) string { return it.content })
	old, next = match(old, next, true, changed, func(it item) string { return it.name })
	for _, it := range old {
		changes = append(changes, Change{Name: it.name, Kind: Removed, Pair: Pair{Old: it.facts}, unpacked: it.unpacked}.hidden(it.secret))
	}
	for _, it := range next {
		changes = append(changes, Change{Name: it.name, Kind: Added, Pair: Pair{New: it.facts}, unpacked: it.unpacked}.hidden(it.secret))
	}
	return changes
}

// match calls pair for items whose keys are equal and not empty, and returns the unpaired ones. If unique is set, a key
// must belong to exactly one item on each side.
func match(old, next []item, unique bool, pair func(from, to item), key func(item) string) (restOld, restNext []item) {
	waiting, nextCount := map[string][]int{}, map[string]int{}
	for i, it := range old {
		k := key(it)
		waiting[k] = append(waiting[k], i)
	}
	for _, it := range next {
		nextCount[key(it)]++
	}
	taken := make([]bool, len(old))
	for _, it := range next {
		k := key(it)
		if k == "" || len(waiting[k]) == 0 || unique && len(waiting[k])+nextCount[k] > 2 {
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
