// Package rpm reads and verifies RPM packages, signing keys and repository metadata. It does no I/O of its own.
package rpm

import (
	"fmt"
	"strings"
	"unicode"
)

// Package is the metadata of one package, from a repository or from its own header. Locks record a digest of the
// JSON of installed packages, so a new field must be left out of it when it is empty.
type Package struct {
	Name string
	EVR  EVR
	Arch string

	// Location, Size and Checksum come only from a repository. Location is a clean, unescaped path below its base URL.
	Location string
	Size     int64
	Checksum Checksum
	// Base is the location's xml:base as it is written, which replaces the repository's URL. It is usually "".
	Base string `json:",omitempty"`

	License string

	// Requires leaves out rpmlib(...) features, which rpm itself provides.
	Provides, Requires, Conflicts, Obsoletes []Dependency
	Weak                                     Weak `json:",omitzero"`

	// Files is complete if it comes from a header. Primary metadata lists only the paths that match IsPrimaryPath.
	Files []string
}

// Weak holds the dependencies that need not be met.
type Weak struct {
	// Recommends and Suggests name the packages that this one would like to have.
	Recommends, Suggests []Dependency
	// Supplements and Enhances are their reverse: they name the packages that would like to have this one.
	Supplements, Enhances []Dependency
}

// NEVRA returns name-[epoch:]version-release.arch.
func (p Package) NEVRA() string { return p.Name + "-" + p.EVR.String() + "." + p.Arch }

// checkIdentity refuses a NEVRA that is unsafe to print or to use as a file name.
func (p Package) checkIdentity() error {
	unsafe := func(r rune) bool { return r == '/' || r == ' ' || !unicode.IsPrint(r) }
	for _, part := range []string{p.Name, p.EVR.Version, p.EVR.Release, p.Arch} {
		if part == "" || strings.ContainsFunc(part, unsafe) {
			return fmt.Errorf("%.200q is not a valid name-version-release.arch", p.NEVRA())
		}
	}
	return nil
}

// Dependency is a capability that a package provides, requires, conflicts with or obsoletes. Never modify *EVR: a large
// repository has millions of dependencies, so equal versions are shared.
type Dependency struct {
	// Name is a capability, a path, or a whole rich expression in parentheses.
	Name string
	// EVR is nil, and Op is zero, when any version will do.
	EVR *EVR
	Op  Op
}

// String returns the dependency as a spec file writes it.
func (d Dependency) String() string {
	if d.EVR == nil {
		return d.Name
	}
	return d.Name + " " + d.Op.String() + " " + d.EVR.String()
}

func (d Dependency) isRPMFeature() bool { return strings.HasPrefix(d.Name, "rpmlib(") }

// Op is the set of orderings that a dependency accepts: ">=" is Greater|Equal.
type Op uint8

// The values are those of a header's flags.
const (
	Less    Op = 2
	Greater Op = 4
	Equal   Op = 8
)

func (o Op) String() string {
	var s string
	if o&Less != 0 {
		s += "<"
	}
	if o&Greater != 0 {
		s += ">"
	}
	if o&Equal != 0 {
		s += "="
	}
	return s
}
