package rpm

import (
	"slices"
	"strings"
)

// KernelCapability is what a kernel provides, at the version that `uname -r` prints.
const KernelCapability = "kernel-uname-r"

// NamesKernel reports whether the dependency's version is the release of one kernel.
func (d Dependency) NamesKernel() bool {
	return d.Op == Equal && strings.HasPrefix(d.Name, "kernel") && strings.HasSuffix(d.Name, "-uname-r")
}

// IsKernel reports whether the package holds a kernel.
func (p Package) IsKernel() bool {
	return strings.HasPrefix(p.Name, "kernel") && (p.Name == "kernel-core" ||
		slices.ContainsFunc(p.Provides, func(d Dependency) bool { return d.Name == KernelCapability }))
}

// Kernel returns the release, as `uname -r` prints it, of the one kernel that the package holds or is built for. It
// returns "" for any other package, including a module that suits every kernel with the right symbols.
func (p Package) Kernel() string {
	for _, list := range [][]Dependency{p.Provides, p.Requires} {
		if i := slices.IndexFunc(list, Dependency.NamesKernel); i >= 0 {
			return list[i].EVR.String()
		}
	}
	if p.Name == "kernel-core" && p.EVR.Version != "" {
		return p.EVR.String() + "." + p.Arch
	}
	for _, d := range p.Requires {
		if d.Name == "kernel-core" && d.Op == Equal && d.EVR.Release != "" && p.Arch != "noarch" {
			return d.EVR.String() + "." + p.Arch
		}
	}
	return ""
}

// BringsKernel reports whether the package holds a kernel, or only stands for one, as kernel does for kernel-core.
func (p Package) BringsKernel() bool {
	return p.IsKernel() || slices.ContainsFunc(p.Requires, func(d Dependency) bool {
		return strings.HasPrefix(p.Name, "kernel") && strings.TrimSuffix(d.Name, "-uname-r") == p.Name+"-core" && !strings.Contains(p.Name, "-modules")
	})
}
