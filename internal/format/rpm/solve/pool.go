// Package solve chooses the RPM packages that a host must add to satisfy a request. It is a deterministic SAT solver,
// so within its limits it finds a solution whenever one exists, and always the same one.
package solve

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/rpm"
)

// FileLookup says which of the wanted paths each available package holds.
type FileLookup func(wanted map[string]bool) (map[*rpm.Package][]string, error)

// Pool is the installed and the available packages. It is not safe for concurrent use.
type Pool struct {
	// packages has the available packages first, and the installed ones from firstInstalled on.
	packages       []*rpm.Package
	firstInstalled id
	named          map[string][]id
	offers         map[string][]offer
	obsoleters     map[string][]id
	// lookUpFiles is nil once it has been used.
	lookUpFiles FileLookup
}

// id is an index into Pool.packages.
type id int32

// offer is a capability that a package provides. entry is an index into its Provides, or ownName, or ownFile.
type offer struct {
	from  id
	entry int32
}

const (
	ownName int32 = -1 - iota
	ownFile
)

// NewPool keeps the packages for arch and noarch, and the first of any with the same NEVRA. files may be nil. It is
// called at most once, and only if a required path has no known provider.
func NewPool(arch string, available []*rpm.Package, installed []Installed, files FileLookup) *Pool {
	p := &Pool{named: map[string][]id{}, offers: map[string][]offer{}, obsoleters: map[string][]id{}, lookUpFiles: files}
	fits := func(pkg *rpm.Package) bool { return pkg.Arch == arch || pkg.Arch == "noarch" }
	seen := map[string]bool{}
	for _, pkg := range available {
		if nevra := pkg.NEVRA(); fits(pkg) && !seen[nevra] {
			seen[nevra] = true
			p.add(pkg)
		}
	}
	p.firstInstalled = id(len(p.packages))
	for _, listed := range installed {
		if pkg := p.complete(listed); pkg.Arch == "" || fits(pkg) {
			p.add(pkg)
		}
	}
	return p
}

func (p *Pool) add(pkg *rpm.Package) {
	n := id(len(p.packages))
	p.packages = append(p.packages, pkg)
	p.named[pkg.Name] = append(p.named[pkg.Name], n)
	p.offers[pkg.Name] = append(p.offers[pkg.Name], offer{n, ownName})
	for i, provided := range pkg.Provides {
		p.offers[provided.Name] = append(p.offers[provided.Name], offer{n, int32(i)})
	}
	for _, obsoleted := range pkg.Obsoletes {
		p.obsoleters[obsoleted.Name] = append(p.obsoleters[obsoleted.Name], n)
	}
	p.addFiles(n, pkg.Files)
}

func (p *Pool) addFiles(n id, paths []string) {
	for _, path := range paths {
		p.offers[path] = append(p.offers[path], offer{n, ownFile})
	}
}

func (p *Pool) isInstalled(n id) bool { return n >= p.firstInstalled }

// self is the capability that every package provides implicitly: its own name and version.
func self(pkg *rpm.Package) rpm.Dependency {
	if pkg.EVR.Version == "" {
		return rpm.Dependency{Name: pkg.Name}
	}
	return rpm.Dependency{Name: pkg.Name, Op: rpm.Equal, EVR: &pkg.EVR}
}

func (p *Pool) offered(o offer) rpm.Dependency {
	switch o.entry {
	case ownName:
		return self(p.packages[o.from])
	case ownFile:
		return rpm.Dependency{}
	}
	return p.packages[o.from].Provides[o.entry]
}

// providers lists the packages that each satisfy e, sorted by id. e may use only the operators or, with and without.
func (p *Pool) providers(e rpm.Expression) []id {
	var found []id
	if e.Operator == "" {
		for _, o := range p.offers[e.Leaf.Name] {
			if e.Leaf.Overlaps(p.offered(o)) {
				found = append(found, o.from)
			}
		}
	}
	for i, operand := range e.Operands {
		others := p.providers(operand)
		if i == 0 || e.Operator == rpm.Or {
			found = append(found, others...)
			continue
		}
		found = slices.DeleteFunc(found, func(n id) bool {
			_, both := slices.BinarySearch(others, n)
			return both == (e.Operator == rpm.Without)
		})
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// byName lists the packages whose own name and version satisfy d, ignoring their Provides.
func (p *Pool) byName(d rpm.Dependency) []id {
	return slices.DeleteFunc(slices.Clone(p.named[d.Name]), func(n id) bool { return !d.Overlaps(self(p.packages[n])) })
}

// isInstallOnly reports whether several versions of a package may be installed side by side.
func isInstallOnly(pkg *rpm.Package) bool {
	return pkg.Name == "kernel" || pkg.IsKernel() || slices.ContainsFunc(pkg.Provides, func(d rpm.Dependency) bool {
		return strings.HasPrefix(d.Name, "installonlypkg(") || d.Name == "multiversion(kernel)"
	})
}

func (p *Pool) hasInstalled(name string) bool {
	return slices.ContainsFunc(p.named[name], p.isInstalled)
}

// rank sorts packages: the installed ones first, then by name, and the best version of each name first.
func (p *Pool) rank(packages []id, preferred map[id]bool) {
	slices.SortFunc(packages, func(m, n id) int {
		a, b := p.packages[m], p.packages[n]
		if order := cmp.Or(trueFirst(p.isInstalled(m), p.isInstalled(n)), strings.Compare(a.Name, b.Name)); order != 0 {
			return order
		}
		return cmp.Or(trueFirst(preferred[m], preferred[n]), trueFirst(!isModular(a), !isModular(b)),
			b.EVR.Compare(a.EVR), trueFirst(a.Arch != "noarch", b.Arch != "noarch"), cmp.Compare(m, n))
	})
}

func isModular(pkg *rpm.Package) bool { return strings.Contains(pkg.EVR.Release, ".module") }

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// loadFiles looks up, in one pass, every path that is depended on and that primary metadata may have left out.
func (p *Pool) loadFiles(goals []Goal) error {
	wanted := map[string]bool{}
	note := func(d rpm.Dependency) {
		// A malformed dependency is reported if its package is ever considered.
		e, _ := d.Expression()
		eachLeaf(e, func(leaf rpm.Dependency) {
			if isPath(leaf) && (!rpm.IsPrimaryPath(leaf.Name) || p.offers[leaf.Name] == nil) {
				wanted[leaf.Name] = true
			}
		})
	}
	for _, goal := range goals {
		note(goal.Dependency)
	}
	for _, pkg := range p.packages {
		for _, d := range slices.Concat(pkg.Requires, pkg.Conflicts) {
			note(d)
		}
	}
	held, err := p.lookUpFiles(wanted)
	if err != nil {
		return err
	}
	p.lookUpFiles = nil
	for n, pkg := range p.packages {
		if p.isInstalled(id(n)) {
			pkg = p.closest(pkg)
		}
		p.addFiles(id(n), held[pkg])
	}
	return nil
}

func isPath(d rpm.Dependency) bool { return strings.HasPrefix(d.Name, "/") }

func eachLeaf(e rpm.Expression, visit func(rpm.Dependency)) {
	if e.Operator == "" {
		visit(e.Leaf)
	}
	for _, operand := range e.Operands {
		eachLeaf(operand, visit)
	}
}
