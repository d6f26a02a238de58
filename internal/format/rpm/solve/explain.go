package solve

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rpm"
)

const (
	maxReasons  = 20
	maxVersions = 5
)

// Unsolvable says why no set of packages meets the goals.
type Unsolvable struct {
	// Missing is true if something that is needed has no provider at all.
	Missing bool
	// Kernels lists the releases of the host's kernels, if what is needed exists only for others.
	Kernels []string
	reasons []string
}

func (e *Unsolvable) Error() string {
	if len(e.reasons) == 1 {
		return e.reasons[0]
	}
	return "these cannot all hold:\n  " + strings.Join(e.reasons, "\n  ")
}

// Is makes the error match failure.Input.
func (e *Unsolvable) Is(target error) bool { return target == failure.Input }

func (r *rules) explain(core []*clause) *Unsolvable {
	chain := r.chain(core)
	e := &Unsolvable{Missing: chain != ""}
	if slices.ContainsFunc(core, func(c *clause) bool { return c.kind == noNewKernel || c.kernel != nil && c.isUnprovided() }) {
		e.Kernels = r.kernels.releases()
	}
	if e.Missing && !slices.ContainsFunc(core, func(c *clause) bool { return c.kind > requires }) {
		e.reasons = []string{chain}
		return e
	}
	for _, c := range core {
		if len(e.reasons) == maxReasons {
			e.reasons = append(e.reasons, "and more")
			break
		}
		if reason := r.sentence(c); !slices.Contains(e.reasons, reason) {
			e.reasons = append(e.reasons, reason)
		}
	}
	return e
}

func (c *clause) isUnprovided() bool {
	return (c.kind == asked || c.kind == requires) && !slices.ContainsFunc(c.literals, func(l literal) bool { return !l.isAbsent() })
}

// chain describes the shortest path from a goal to a dependency that nothing provides, or returns "" if core has none.
func (p *Pool) chain(core []*clause) string {
	needs, parent := map[id][]*clause{}, map[*clause]*clause{}
	var queue []*clause
	for _, c := range core {
		if c.kind == requires {
			needs[c.owner] = append(needs[c.owner], c)
		} else if c.kind < requires {
			queue = append(queue, c)
		}
	}
	for i := 0; i < len(queue); i++ {
		c := queue[i]
		if c.isUnprovided() {
			if c.kind == asked {
				return p.sentence(c)
			}
			var links []string
			for link := c; link.kind == requires; link = parent[link] {
				links = append(links, p.label(link.owner))
			}
			slices.Reverse(links)
			links = append(links, c.cause.String())
			return links[0] + " needs " + strings.Join(links[1:], ", which needs ") + p.lack(c)
		}
		for _, l := range c.literals {
			if !l.isAbsent() {
				for _, next := range needs[l.id()] {
					parent[next], queue = c, append(queue, next)
				}
				delete(needs, l.id())
			}
		}
	}
	return ""
}

func (p *Pool) sentence(c *clause) string {
	lack := ""
	if c.isUnprovided() {
		lack = p.lack(c)
	}
	switch c.kind {
	case asked:
		return fmt.Sprintf("the profile asks for %s%s", c.cause, lack)
	case kept:
		return p.label(c.owner) + " must stay or be upgraded"
	case requires:
		return fmt.Sprintf("%s needs %s%s", p.label(c.owner), c.cause, lack)
	case notNewer:
		return fmt.Sprintf("%s is no newer than %s", p.label(c.literals[0].id()), p.label(c.owner))
	case noNewKernel:
		return p.label(c.owner) + " is a kernel that the host does not have"
	case conflicts:
		if c.cause.IsRich() {
			return fmt.Sprintf("%s conflicts with %s", p.label(c.owner), c.cause)
		}
		return fmt.Sprintf("%s conflicts with %s, which %s provides", p.label(c.owner), c.cause, p.label(c.literals[1].id()))
	case obsoletes:
		return fmt.Sprintf("%s obsoletes %s", p.label(c.owner), p.label(c.literals[1].id()))
	default:
		return fmt.Sprintf("only one of %s and %s can be installed", p.label(c.owner), p.label(c.literals[1].id()))
	}
}

// lack completes a sentence about an unmet dependency with the versions that do exist.
func (p *Pool) lack(c *clause) string {
	d, text := *c.cause, ", which nothing provides"
	if c.kernel != nil {
		text += " for the kernel " + c.kernel.release
	}
	for _, holder := range []string{"the repositories have", "the host has"} {
		var versions []rpm.EVR
		for _, o := range p.offers[d.Name] {
			if evr := p.offered(o).EVR; evr != nil && p.isInstalled(o.from) == (holder == "the host has") {
				versions = append(versions, *evr)
			}
		}
		slices.SortFunc(versions, func(a, b rpm.EVR) int { return b.Compare(a) })
		var words []string
		for _, evr := range slices.Compact(versions) {
			words = append(words, evr.String())
		}
		if len(words) > maxVersions {
			words = append(words[:maxVersions], "and older")
		}
		if len(words) > 0 {
			text += "; " + holder + " only version " + strings.Join(words, ", ")
		}
	}
	return text
}

func (p *Pool) label(n id) string {
	switch pkg := p.packages[n]; {
	case pkg.EVR.Version == "":
		return "the installed " + pkg.Name
	case p.isInstalled(n):
		return "the installed " + pkg.NEVRA()
	default:
		return pkg.NEVRA()
	}
}
