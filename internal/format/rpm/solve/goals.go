package solve

import (
	"slices"

	"github.com/bundler/bundler/internal/format/rpm"
)

// meeting lists the packages that each satisfy a goal.
func (r *rules) meeting(goal Goal) []id {
	providers := r.byName(goal.Dependency)
	if goal.Only != nil {
		return slices.DeleteFunc(providers, func(n id) bool { return r.packages[n].NEVRA() != goal.Only.NEVRA() })
	}
	if len(providers) == 0 {
		r.notePath(goal.Dependency)
		return r.providers(rpm.Expression{Leaf: goal.Dependency})
	}
	return providers
}

func (r *rules) ask(goal Goal) {
	c := clause{kind: asked, cause: &goal.Dependency, literals: r.anyOf(r.meeting(goal))}
	if len(r.kernels) > 0 && !boundsVersion(rpm.Expression{Leaf: goal.Dependency}) {
		r.matchKernels(c)
	}
	r.add(c)
}

func (r *rules) notePath(d rpm.Dependency) {
	r.lacksPath = r.lacksPath || isPath(d) && r.offers[d.Name] == nil
}

// keep requires an installed package to stay, unless it is upgraded or obsoleted.
func (r *rules) keep(n id) {
	pkg, replacements := r.packages[n], []id{n}
	for _, m := range r.named[pkg.Name] {
		if !r.isInstalled(m) && !isInstallOnly(pkg) && r.packages[m].EVR.Compare(pkg.EVR) > 0 {
			replacements = append(replacements, m)
		}
	}
	for _, m := range r.obsoleters[pkg.Name] {
		if !r.isInstalled(m) && r.obsoletes(m, n) {
			replacements = append(replacements, m)
		}
	}
	r.add(clause{kind: kept, owner: n, literals: r.anyOf(replacements)})
}
