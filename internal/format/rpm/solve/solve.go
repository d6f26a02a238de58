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
	// Present holds the installed packages that directly satisfy a goal.
	Present []*rpm.Package
	// GuessedKernel is the release of the kernel that the packages are for, if nothing says which one the host has.
	GuessedKernel string
}

// Solve satisfies the goals, or returns an *Unsolvable. It prefers installed packages, and keeps to the NEVRAs in
// prefer unless a weak dependency favours a package of another name. It installs nothing only for a weak dependency.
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
	s := newSearch(rules, steps)
	if core, err := s.run(); err != nil {
		return Solution{}, err
	} else if core != nil {
		return Solution{}, rules.explain(core)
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
		if n := c.literals[slices.IndexFunc(c.literals, s.holds)].id(); p.isInstalled(n) {
			solution.Present = append(solution.Present, p.packages[n])
		} else {
			solution.Asked = append(solution.Asked, p.packages[n])
		}
	}
	solution.GuessedKernel = rules.kernels.guessed(solution.Install)
	return solution, nil
}
