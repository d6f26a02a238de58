package solve

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/rpm"
)

// dnf meets a need for kernel modules with the newest ones, and installs the kernel that those need. The kernel that
// runs then still lacks them. The rules in this file tie modules to the host's kernels instead.

// kernel is one that the host has, or that a goal asks for.
type kernel struct {
	release string // as `uname -r` prints it
	// variant starts the names of its packages: kernel, kernel-rt or kernel-uek, for example.
	variant string
	evr     rpm.EVR
	// isListed means that the host has the kernel's own package, and not only the one that stands for it.
	isListed bool
}

// kernels is sorted with the newest first.
type kernels []kernel

func (ks kernels) releases() []string {
	releases := make([]string, len(ks))
	for i, k := range ks {
		releases[i] = k.release
	}
	return releases
}

func (ks kernels) find(release string) int {
	return slices.IndexFunc(ks, func(k kernel) bool { return k.release == release })
}

// guessed returns the release of a kernel that one of the packages is for, if no kernel is known.
func (ks kernels) guessed(packages []*rpm.Package) string {
	if i := slices.IndexFunc(packages, func(pkg *rpm.Package) bool { return pkg.Kernel() != "" }); i >= 0 && len(ks) == 0 {
		return packages[i].Kernel()
	}
	return ""
}

func (r *rules) findKernels(goals []Goal) (found kernels) {
	note := func(n id) {
		pkg := r.packages[n]
		release := pkg.Kernel()
		if release == "" || !pkg.BringsKernel() {
			return
		}
		if found.find(release) < 0 {
			found = append(found, kernel{release: release, variant: strings.TrimSuffix(pkg.Name, "-core"), evr: pkg.EVR})
		}
		if r.isInstalled(n) && pkg.IsKernel() {
			found[found.find(release)].isListed = true
		}
	}
	for n := r.firstInstalled; int(n) < len(r.packages); n++ {
		note(n)
	}
	for _, goal := range goals {
		// A goal asks for a kernel only by the name of its package, and not by something that a kernel provides.
		providers := slices.DeleteFunc(r.meeting(goal), func(n id) bool { return r.packages[n].Name != goal.Name })
		r.rank(providers, r.preferred)
		isOwn := func(n id) bool { return found.find(r.packages[n].Kernel()) >= 0 }
		if len(providers) > 0 && !slices.ContainsFunc(providers, isOwn) {
			note(providers[0])
		}
	}
	slices.SortFunc(found, func(a, b kernel) int { return cmp.Or(b.evr.Compare(a.evr), strings.Compare(a.release, b.release)) })
	return found
}

func (r *rules) isUnwantedKernel(n id) bool {
	pkg := r.packages[n]
	if len(r.kernels) == 0 || r.isInstalled(n) || !pkg.IsKernel() {
		return false
	}
	i := r.kernels.find(pkg.Kernel())
	return i < 0 || r.kernels[i].isListed
}

// boundsVersion reports whether a dependency rules out newer versions, and so has chosen its kernel itself.
func boundsVersion(e rpm.Expression) (bounds bool) {
	eachLeaf(e, func(d rpm.Dependency) { bounds = bounds || d.EVR != nil && d.Op&rpm.Greater == 0 })
	return bounds
}

// matchKernels adds a copy of need for each known kernel, if every provider is built for one kernel. Any of them may be
// the one that runs. The newest of a variant is the one that boots next, so only an older one may go without.
func (r *rules) matchKernels(need clause) {
	var providers []id
	var conditions []literal
	for _, l := range need.literals {
		switch {
		case l.isAbsent():
			conditions = append(conditions, l)
		case r.packages[l.id()].Kernel() == "":
			return
		default:
			providers = append(providers, l.id())
		}
	}
	if len(providers) == 0 {
		return
	}
	served := map[string]bool{}
	for _, k := range r.kernels {
		served[k.variant] = served[k.variant] || len(r.builtFor(k, providers)) > 0
	}
	noneServed := !slices.ContainsFunc(r.kernels, func(k kernel) bool { return served[k.variant] })
	seen := map[string]bool{}
	for i, k := range r.kernels {
		matching := r.builtFor(k, providers)
		if part := kernelPart.FindStringSubmatch(need.cause.Name); len(matching) == 0 && part != nil && part[1] == "" && part[2] != "core" {
			// A need for kernel-modules-extra is one for kernel-rt-modules-extra too, where that kernel may run.
			matching = r.builtFor(k, r.named[k.variant+"-"+part[2]])
		}
		if len(matching) > 0 || served[k.variant] && !seen[k.variant] || noneServed && i == 0 {
			c := need
			c.kernel, c.literals = &r.kernels[i], slices.Concat(conditions, r.anyOf(matching))
			r.add(c)
		}
		seen[k.variant] = true
	}
}

func (p *Pool) builtFor(k kernel, packages []id) []id {
	return slices.DeleteFunc(slices.Clone(packages), func(n id) bool { return p.packages[n].Kernel() != k.release })
}

// kernelPart splits the name of one of an EL kernel's packages into its variant, such as rt, and the rest.
var kernelPart = regexp.MustCompile(`^kernel(?:-(.+?))??-(core|modules(?:-\w+)?|devel)$`)

// kernelProvides returns what a listed package of an EL kernel provides, for when the repositories cannot tell.
func kernelProvides(pkg *rpm.Package) []rpm.Dependency {
	part := kernelPart.FindStringSubmatch(pkg.Name)
	if part == nil || pkg.EVR.Version == "" {
		return nil
	}
	evr := rpm.EVR{Version: pkg.EVR.Version, Release: pkg.EVR.Release + "." + pkg.Arch}
	// Oracle's and ELRepo's kernels are told apart by their release alone.
	if variant := part[1]; variant != "" && !slices.Contains([]string{"uek", "ml", "lt"}, variant) {
		evr.Release += "+" + strings.ReplaceAll(variant, "-", "_")
	}
	provides := []rpm.Dependency{{Name: pkg.Name + "-uname-r", Op: rpm.Equal, EVR: &evr}}
	if part[2] == "core" {
		provides = append(provides, rpm.Dependency{Name: rpm.KernelCapability, Op: rpm.Equal, EVR: &evr}, rpm.Dependency{Name: "kernel", Op: rpm.Equal, EVR: &pkg.EVR})
	}
	return provides
}

// rebaseKernel turns the release of the kernel whose packages are at version from into that of the one at version to.
func rebaseKernel(release, from, to rpm.EVR) *rpm.EVR {
	old, wanted := from.Version+"-"+from.Release, to.Version+"-"+to.Release
	if !strings.HasPrefix(release.String(), old) {
		// SUSE's kernels leave out the last number of the package's release, which counts rebuilds.
		old, wanted = old[:max(strings.LastIndexByte(old, '.'), 0)], wanted[:max(strings.LastIndexByte(wanted, '.'), 0)]
	}
	rest, ok := strings.CutPrefix(release.String(), old)
	if rebased, err := rpm.ParseEVR(wanted + rest); ok && err == nil && strings.Contains(old, "-") {
		return &rebased
	}
	return &release
}
