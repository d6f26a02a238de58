package solve

import (
	"cmp"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rpm"
)

// Limits that end a hopeless search within seconds.
const (
	maxLiterals = 20_000_000
	maxSteps    = 500_000_000
)

// ErrTooHard means that the search reached a limit. A solution may still exist.
var ErrTooHard = failure.Input.Errorf("the packages' dependencies are too entangled to solve")

// Goal is a requested package name or, if no package has that name, a capability.
type Goal struct {
	rpm.Dependency
	// Only, if set, is the one available package that satisfies the goal.
	Only *rpm.Package
}

// Exactly asks for one available package.
func Exactly(pkg *rpm.Package) Goal { return Goal{self(pkg), pkg} }

// Solution is what a host must add.
type Solution struct {
	// Install is sorted by NEVRA. It includes upgrades of installed packages.
	Install []*rpm.Package
	// Asked holds the packages in Install that directly satisfy a goal.
	Asked []*rpm.Package
}

// Solve satisfies the goals, or returns an *Unsolvable. It prefers installed packages, and then the NEVRAs in prefer.
func (p *Pool) Solve(goals []Goal, prefer []string) (Solution, error) {
	return p.solve(goals, prefer, maxSteps)
}

func (p *Pool) solve(goals []Goal, prefer []string, steps int) (Solution, error) {
	rules, err := p.rulesFor(goals, prefer)
	if err == nil && rules.lacksPath && p.lookUpFiles != nil {
		if err = p.loadFiles(goals); err == nil {
			rules, err = p.rulesFor(goals, prefer)
		}
	}
	if err != nil {
		return Solution{}, err
	}
	s := newSearch(len(p.packages), rules.clauses, steps)
	if core, err := s.run(); err != nil {
		return Solution{}, err
	} else if core != nil {
		return Solution{}, p.explain(core)
	}

	var solution Solution
	for n, pkg := range p.packages[:p.firstInstalled] {
		if s.holds(present(id(n))) {
			solution.Install = append(solution.Install, pkg)
		}
	}
	slices.SortFunc(solution.Install, func(a, b *rpm.Package) int { return cmp.Compare(a.NEVRA(), b.NEVRA()) })
	for _, c := range rules.clauses {
		if c.kind != asked {
			continue
		}
		if n := c.literals[slices.IndexFunc(c.literals, s.holds)].id(); !p.isInstalled(n) {
			solution.Asked = append(solution.Asked, p.packages[n])
		}
	}
	return solution, nil
}
