package host

import (
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
)

// Modules is what a node does with the packages of a bundle that are each for one kernel.
type Modules struct {
	// Install holds those for the node's kernels, and Exclude those for other kernels.
	Install, Exclude []bundle.Package
	// Mismatch says that the kernel which runs would be left without them. It is nil if all is well.
	Mismatch error
	// Warnings says the same of the node's other kernels.
	Warnings []string
}

// MatchModules compares packages that have a Kernel with the node's kernels. It runs nothing if there are none.
func (h *Host) MatchModules(ctx context.Context, packages []bundle.Package) (Modules, error) {
	if len(packages) == 0 {
		return Modules{}, nil
	}
	found, err := h.kernelPackages(ctx)
	if err != nil {
		return Modules{}, err
	}
	running := h.Chroot().Text("/proc/sys/kernel/osrelease")
	if running != "" {
		found.kernels[running] = true
	}
	if len(found.kernels) == 0 {
		// A root that is still empty gets the bundle's kernel, as something that these packages need.
		return Modules{Install: slices.DeleteFunc(slices.Clone(packages), func(pkg bundle.Package) bool { return len(pkg.Roles) == 0 })}, nil
	}
	var m Modules
	for _, pkg := range packages {
		if found.kernels[pkg.Kernel] {
			m.Install = append(m.Install, pkg)
		} else {
			m.Exclude = append(m.Exclude, pkg)
		}
	}
	lacking := slices.DeleteFunc(slices.Sorted(maps.Keys(found.kernels)), func(release string) bool { return found.serves(release, packages) })
	switch {
	case running != "" && !found.serves(running, packages):
		m.Mismatch = mismatch(packages, "runs "+running)
	case running == "" && len(lacking) == len(found.kernels):
		m.Mismatch = mismatch(packages, "has only "+words.List(lacking))
	default:
		for _, release := range lacking {
			m.Warnings = append(m.Warnings, fmt.Sprintf("the bundle has no modules for the installed kernel %s; install them before you boot it", release))
		}
	}
	return m, nil
}

func mismatch(packages []bundle.Package, state string) error {
	names, releases := map[string]bool{}, map[string]bool{}
	for _, pkg := range packages {
		names[pkg.Name], releases[pkg.Kernel] = true, true
	}
	return failure.Input.Errorf("the bundle has %s for the kernel %s, and this node %s; boot that kernel, or "+
		"list this node's packages in rpm.installed, run `bundler lock --update rpm` and build again",
		words.List(slices.Sorted(maps.Keys(names))), words.List(slices.Sorted(maps.Keys(releases))), state)
}

// installedKernels holds releases, as `uname -r` prints them.
type installedKernels struct {
	kernels map[string]bool
	// parts holds the packages that are installed for each release, by their names without a variant.
	parts map[string][]string
}

// serves reports whether the bundle has packages for a kernel, or that kernel has all of theirs already.
func (k installedKernels) serves(release string, packages []bundle.Package) bool {
	return slices.ContainsFunc(packages, func(pkg bundle.Package) bool { return pkg.Kernel == release }) ||
		!slices.ContainsFunc(packages, func(pkg bundle.Package) bool { return !slices.Contains(k.parts[release], withoutVariant(pkg.Name)) })
}

var (
	kernelVariant = regexp.MustCompile(`^kernel(?:-.+?)??(-core|-modules(?:-\w+)?|-devel)$`)
	kernelTie     = regexp.MustCompile(`^(\S+) (provides|requires|is) (kernel\S*-uname-r|kernel-core) = (\S+)$`)
)

// withoutVariant turns kernel-rt-modules-extra, for example, into kernel-modules-extra.
func withoutVariant(name string) string { return kernelVariant.ReplaceAllString(name, "kernel$1") }

func (h *Host) kernelPackages(ctx context.Context) (installedKernels, error) {
	found := installedKernels{map[string]bool{}, map[string][]string{}}
	if _, err := os.Stat(h.Root); err != nil {
		return found, nil //nolint:nilerr // A root that does not exist yet has no packages.
	}
	const format = `%{NAME} is %{NAME} = %{VERSION}-%{RELEASE}.%{ARCH}\n[%{=NAME} provides %{PROVIDENEVRS}\n][%{=NAME} requires %{REQUIRENEVRS}\n]`
	listing, err := h.output(ctx, h.rpm("--query", "--all", "--queryformat", format, "kernel*", "kmod*"))
	for line := range strings.Lines(listing) {
		tie := kernelTie.FindStringSubmatch(strings.TrimSpace(line))
		if tie == nil {
			continue
		}
		name, verb, capability, release := tie[1], tie[2], tie[3], tie[4]
		found.parts[release] = append(found.parts[release], withoutVariant(name))
		if verb == "is" || verb == "provides" && capability == "kernel-uname-r" {
			found.kernels[release] = true
		}
	}
	return found, err
}
