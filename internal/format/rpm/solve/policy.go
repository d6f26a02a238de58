package solve

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/rpm"
)

// The steps in this file are those by which libsolv, the solver of dnf and zypper, chooses between providers.

// shortlist returns the packages worth installing for an open clause, by name: the best version of each, without those
// that another obsoletes, and only the recommended ones if there are any.
func (s *search) shortlist(c *clause) []id {
	var list []id
	for _, l := range c.literals {
		if !s.fails(l) {
			list = append(list, l.id())
		}
	}
	s.stepsLeft -= 16 * len(list)
	s.rank(list, s.preferred)
	if s.isInstalled(list[0]) {
		return list[:1]
	}
	list = slices.CompactFunc(list, func(m, n id) bool { return s.packages[m].Name == s.packages[n].Name })
	list = narrow(list, func(n id) bool { return s.preferred[n] || !s.isSuperseded(n, list) })
	return narrow(list, s.isRecommended)
}

// narrow returns the packages that pass the test, or all of them if none does.
func narrow(list []id, test func(id) bool) []id {
	if len(list) == 1 {
		return list
	}
	if passed := slices.DeleteFunc(slices.Clone(list), func(n id) bool { return !test(n) }); len(passed) > 0 {
		return passed
	}
	return list
}

func (p *Pool) isSuperseded(n id, rivals []id) bool {
	return slices.ContainsFunc(p.obsoleters[p.packages[n].Name], func(m id) bool {
		return slices.Contains(rivals, m) && p.obsoletes(m, n) && !p.obsoletes(n, m)
	})
}

func (p *Pool) obsoletes(m, n id) bool {
	old := p.packages[n]
	return slices.ContainsFunc(p.packages[m].Obsoletes, func(d rpm.Dependency) bool { return d.Name == old.Name && d.Overlaps(self(old)) })
}

// order sorts a shortlist, best first. The keys for the earlier lock and for the need's name are not libsolv's.
func (s *search) order(c *clause, list []id) []id {
	if len(list) == 1 {
		return list
	}
	lag, keys := s.lag(list), map[id][]int{}
	for _, n := range list {
		name := s.packages[n].Name
		keys[n] = []int{
			penalty(!s.isSuggested(n)), penalty(!s.preferred[n]), penalty(!s.hasInstalled(name)),
			lag[n], penalty(s.hasNewer(n)), penalty(c.cause == nil || c.cause.Name != name),
		}
	}
	slices.SortStableFunc(list, func(m, n id) int { return slices.Compare(keys[m], keys[n]) })
	return list
}

func penalty(due bool) int {
	if due {
		return 1
	}
	return 0
}

func (p *Pool) hasNewer(n id) bool {
	pkg := p.packages[n]
	return slices.ContainsFunc(p.named[pkg.Name], func(m id) bool {
		return p.packages[m].Arch == pkg.Arch && p.packages[m].EVR.Compare(pkg.EVR) > 0
	})
}

// lag counts, for each package, how many newer versions the others provide of the capabilities that it provides.
func (s *search) lag(list []id) map[id]int {
	type version struct {
		from id
		evr  rpm.EVR
	}
	shared := map[string][]version{}
	for _, n := range list {
		s.stepsLeft -= len(s.packages[n].Provides)
		for _, d := range s.packages[n].Provides {
			if d.EVR != nil && d.Op&rpm.Greater == 0 && !isHash(*d.EVR) {
				shared[d.Name] = append(shared[d.Name], version{n, *d.EVR})
			}
		}
	}
	lag := map[id]int{}
	for _, versions := range shared {
		slices.SortStableFunc(versions, func(a, b version) int { return compareLoosely(b.evr, a.evr) })
		behind := 0
		for i, v := range versions[1:] {
			behind += penalty(versions[i].from != v.from && compareLoosely(versions[i].evr, v.evr) > 0)
			lag[v.from] += behind
		}
	}
	return lag
}

func isHash(evr rpm.EVR) bool {
	return evr.Epoch == 0 && evr.Release == "" && len(evr.Version) >= 4 && strings.Trim(evr.Version, "0123456789abcdef") == ""
}

// compareLoosely takes a version without a release to equal all of its releases.
func compareLoosely(a, b rpm.EVR) int {
	a.Release, b.Release = cmp.Or(a.Release, b.Release), cmp.Or(b.Release, a.Release)
	return a.Compare(b)
}
