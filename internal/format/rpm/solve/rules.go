package solve

import (
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/format/rpm"
)

// literal asserts that a package is, or is not, installed in the solution.
type literal int32

func present(n id) literal       { return literal(n << 1) }
func absent(n id) literal        { return literal(n<<1 | 1) }
func (l literal) id() id         { return id(l >> 1) }
func (l literal) not() literal   { return l ^ 1 }
func (l literal) isAbsent() bool { return l&1 != 0 }

type kind uint8

const (
	asked kind = iota
	kept
	requires
	conflicts
	obsoletes
	oneVersion
	notNewer
	noNewKernel
	learnt
)

// clause is satisfied if one of its literals is true. Clauses take most of the solver's memory, so the fields are packed.
type clause struct {
	literals []literal
	kind     kind
	// isChoice means that packages of different names could satisfy the clause.
	isChoice bool
	owner    id
	cause    *rpm.Dependency
	// kernel is the one that the clause wants modules for, or nil.
	kernel *kernel
	// watched has the indexes of the two watched literals. While neither is false, the clause forces nothing.
	watched [2]int32
	// sources are the clauses that a learnt one follows from.
	sources []*clause
}

// rules turns the part of a pool that the goals can reach into clauses.
type rules struct {
	*Pool
	preferred map[id]bool
	clauses   []*clause
	reached   []bool
	queue     []id
	size      int
	lacksPath bool
	// wishes holds, for each package, the Recommends and Suggests that it would meet.
	wishes  map[id][]wish
	kernels kernels
}

func (p *Pool) rulesFor(goals []Goal, prefer []string) (*rules, error) {
	r := &rules{Pool: p, preferred: map[id]bool{}, reached: make([]bool, len(p.packages)), wishes: map[id][]wish{}}
	sorted := slices.Sorted(slices.Values(prefer))
	for n, pkg := range p.packages {
		if _, ok := slices.BinarySearch(sorted, pkg.NEVRA()); ok {
			r.preferred[id(n)] = true
		}
	}
	r.kernels = r.findKernels(goals)
	for _, goal := range goals {
		r.ask(goal)
	}
	for n := p.firstInstalled; int(n) < len(p.packages); n++ {
		r.keep(n)
	}
	for i := 0; i < len(r.queue); i++ {
		if err := r.addPackageRules(r.queue[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", p.label(r.queue[i]), err)
		}
	}
	return r, nil
}

func (r *rules) add(c clause) {
	var literals []literal
	seen, name := map[literal]bool{}, ""
	for _, l := range c.literals {
		if seen[l.not()] {
			return
		}
		if !seen[l] {
			seen[l], literals = true, append(literals, l)
		}
	}
	for _, l := range literals {
		if l.isAbsent() {
			continue
		}
		n := l.id()
		c.isChoice, name = c.isChoice || name != "" && name != r.packages[n].Name, r.packages[n].Name
		if !r.reached[n] {
			r.reached[n], r.queue = true, append(r.queue, n)
		}
	}
	c.literals = literals
	r.clauses, r.size = append(r.clauses, &c), r.size+len(literals)+clauseOverhead
}

// clauseOverhead is about the memory of a clause, in literals.
const clauseOverhead = 8

func (r *rules) anyOf(providers []id) []literal {
	r.rank(providers, r.preferred)
	literals := make([]literal, len(providers))
	for i, n := range providers {
		literals[i] = present(n)
	}
	return literals
}

func (r *rules) addPackageRules(n id) error {
	pkg := r.packages[n]
	if r.isUnwantedKernel(n) {
		r.add(clause{kind: noNewKernel, owner: n, literals: []literal{absent(n)}})
		return nil
	}
	for _, m := range r.named[pkg.Name] {
		order := pkg.EVR.Compare(r.packages[m].EVR)
		switch {
		case m == n || r.isInstalled(n):
		case order != 0 && isInstallOnly(pkg) && isInstallOnly(r.packages[m]):
		case r.isInstalled(m) && order <= 0:
			r.add(clause{kind: notNewer, owner: m, literals: []literal{absent(n)}})
			return nil
		case m > n:
			r.exclude(oneVersion, n, m, nil)
		}
	}
	for i := range pkg.Requires {
		if err := r.depend(n, requires, &pkg.Requires[i]); err != nil {
			return err
		}
	}
	for i := range pkg.Conflicts {
		if err := r.depend(n, conflicts, &pkg.Conflicts[i]); err != nil {
			return err
		}
	}
	for i, d := range pkg.Obsoletes {
		for _, m := range r.byName(d) {
			if r.packages[m].Name != pkg.Name && !r.isGuess(m, d) {
				r.exclude(obsoletes, n, m, &pkg.Obsoletes[i])
			}
		}
	}
	return r.addWishes(n)
}

func (r *rules) checkSize(more int) error {
	if r.size+more > maxLiterals {
		return fmt.Errorf("%w: their rules pass the limit of %d terms", ErrTooHard, maxLiterals)
	}
	return nil
}

// isGuess reports whether d asks about the version of a package that is listed without one.
func (r *rules) isGuess(n id, d rpm.Dependency) bool {
	return d.EVR != nil && r.packages[n].EVR.Version == ""
}

func (r *rules) exclude(why kind, n, m id, cause *rpm.Dependency) {
	if !r.isInstalled(n) || !r.isInstalled(m) {
		r.add(clause{kind: why, owner: n, cause: cause, literals: []literal{absent(n), absent(m)}})
	}
}

func (r *rules) depend(n id, why kind, d *rpm.Dependency) error {
	e, err := d.Expression()
	if err != nil {
		return err
	}
	if !r.isInstalled(n) {
		eachLeaf(e, r.notePath)
	}
	if why == conflicts && !d.IsRich() {
		// A package may conflict with a capability that it provides, in order to be the only provider. rpm makes no
		// such exception for a rich conflict, although dnf does.
		for _, m := range r.providers(e) {
			if m != n && !r.isGuess(m, *d) {
				r.exclude(conflicts, n, m, d)
			}
		}
		return nil
	}
	mayNeedModules := len(r.kernels) > 0 && why == requires && !r.isInstalled(n) && !boundsVersion(e) && r.packages[n].Kernel() == ""
	form, err := r.normalize(e, why == requires)
	for _, literals := range form {
		c := clause{kind: why, owner: n, cause: d, literals: append([]literal{absent(n)}, literals...)}
		if mayNeedModules {
			r.matchKernels(c)
		}
		// Skip an installed package's dependency that is already unmet. It may only be missing from the host's list.
		if !r.isInstalled(n) || slices.ContainsFunc(literals, r.holdsOnHost) {
			r.add(c)
		}
	}
	return err
}

func (r *rules) holdsOnHost(l literal) bool { return r.isInstalled(l.id()) != l.isAbsent() }
