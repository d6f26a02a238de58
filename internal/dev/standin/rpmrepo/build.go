// Package rpmrepo makes RPM packages and repositories in pure Go, for tests
// and the stand-in upstream. The same input always gives the same bytes.
package rpmrepo

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/google/rpmpack"

	"github.com/bundler/bundler/internal/format/rpm"
)

// Spec describes a package. Version and Release default to 1, and Arch to noarch.
type Spec struct {
	Name, Version, Release, Arch string
	Epoch                        int
	// Each is one dependency as a spec file writes it: "a", "a >= 2:1.0-1" or "(a or b)".
	Requires, Provides, Conflicts, Obsoletes    []string
	Recommends, Suggests, Supplements, Enhances []string
	Files                                       []File
}

// File is a file, a directory or a symbolic link, owned by root.
type File struct {
	Path string
	// Mode may hold fs.ModeDir or fs.ModeSymlink. Zero means 0644.
	Mode fs.FileMode
	// Body is a file's content or a link's target.
	Body []byte
}

// Build returns a package, signed over its header and over header and payload.
// With a nil key it is unsigned.
func Build(spec Spec, key *Key) ([]byte, error) {
	evr := spec.evr()
	epoch := rpmpack.NoEpoch
	if evr.Epoch != 0 {
		epoch = uint32(evr.Epoch)
	}
	pkg, err := rpmpack.NewRPM(rpmpack.RPMMetaData{
		Name: spec.Name, Epoch: epoch, Version: evr.Version, Release: evr.Release, Arch: spec.Arch,
		Summary: "Stand-in for " + spec.Name, Description: "This package holds no real software.",
		Licence: "Apache-2.0", BuildTime: made, Compressor: "gzip:1",
	})
	if err != nil {
		return nil, err
	}
	// The library makes a package provide itself without its epoch.
	pkg.Provides = nil
	if err := errors.Join(
		add(&pkg.Provides, spec.Name+" = "+evr.String()),
		add(&pkg.Provides, spec.Provides...),
		add(&pkg.Requires, spec.Requires...),
		add(&pkg.Conflicts, spec.Conflicts...),
		add(&pkg.Obsoletes, spec.Obsoletes...),
		add(&pkg.Recommends, spec.Recommends...),
		add(&pkg.Suggests, spec.Suggests...),
		addUnderTags(pkg, tagSupplements, spec.Supplements),
		addUnderTags(pkg, tagEnhances, spec.Enhances),
	); err != nil {
		return nil, fmt.Errorf("package %s: %w", spec.Name, err)
	}
	for _, file := range spec.Files {
		pkg.AddFile(rpmpack.RPMFile{
			Name: file.Path, Body: file.Body, Mode: unixMode(file.Mode),
			Owner: "root", Group: "root", MTime: uint32(made.Unix()),
		})
	}
	if key != nil {
		pkg.SetPGPSigner(key.signBinary)
	}
	var out bytes.Buffer
	if err := pkg.Write(&out); err != nil {
		return nil, fmt.Errorf("package %s: %w", spec.Name, err)
	}
	return out.Bytes(), nil
}

func add(list *rpmpack.Relations, dependencies ...string) error {
	for _, dependency := range dependencies {
		if err := list.Set(dependency); err != nil {
			return fmt.Errorf("%q: %w", dependency, err)
		}
	}
	return nil
}

// These are the tags of the names in two lists that the library lacks. The versions and the flags have the next two.
const (
	tagSupplements = 5052
	tagEnhances    = 5055
)

func addUnderTags(pkg *rpmpack.RPM, tag int, dependencies []string) error {
	var list rpmpack.Relations
	if err := add(&list, dependencies...); err != nil || len(list) == 0 {
		return err
	}
	var names, versions []string
	var flags []uint32
	for _, d := range list {
		names, versions, flags = append(names, d.Name), append(versions, d.Version), append(flags, uint32(d.Sense))
	}
	pkg.AddCustomTag(tag, rpmpack.EntryStringSlice(names))
	pkg.AddCustomTag(tag+1, rpmpack.EntryStringSlice(versions))
	pkg.AddCustomTag(tag+2, rpmpack.EntryUint32(flags))
	return nil
}

func unixMode(mode fs.FileMode) uint {
	permissions := uint(cmp.Or(mode, 0o644).Perm())
	switch mode.Type() {
	case fs.ModeDir:
		return 0o040000 | permissions
	case fs.ModeSymlink:
		return 0o120777
	}
	return permissions
}

// Describe returns what a repository would say of the package, without building it.
func Describe(spec Spec) (*rpm.Package, error) {
	pkg := &rpm.Package{Name: spec.Name, EVR: spec.evr(), Arch: cmp.Or(spec.Arch, "noarch")}
	for list, texts := range map[*[]rpm.Dependency][]string{
		&pkg.Provides: append([]string{spec.Name + " = " + pkg.EVR.String()}, spec.Provides...),
		&pkg.Requires: spec.Requires, &pkg.Conflicts: spec.Conflicts, &pkg.Obsoletes: spec.Obsoletes,
		&pkg.Weak.Recommends: spec.Recommends, &pkg.Weak.Suggests: spec.Suggests,
		&pkg.Weak.Supplements: spec.Supplements, &pkg.Weak.Enhances: spec.Enhances,
	} {
		for _, text := range texts {
			d, err := rpm.ParseDependency(text)
			if err != nil {
				return nil, err
			}
			*list = append(*list, d)
		}
	}
	for _, file := range spec.Files {
		pkg.Files = append(pkg.Files, file.Path)
	}
	return pkg, nil
}

func (s Spec) evr() rpm.EVR {
	return rpm.EVR{Epoch: s.Epoch, Version: cmp.Or(s.Version, "1"), Release: cmp.Or(s.Release, "1")}
}
