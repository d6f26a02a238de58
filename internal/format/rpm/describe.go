package rpm

import (
	"io"
	"slices"
)

// Tags of the main header.
const (
	tagName              tag = 1000
	tagVersion           tag = 1001
	tagRelease           tag = 1002
	tagEpoch             tag = 1003
	tagLicense           tag = 1014
	tagArch              tag = 1022
	tagSourcePackage     tag = 1106
	tagDirIndexes        tag = 1116
	tagBaseNames         tag = 1117
	tagDirNames          tag = 1118
	tagPayloadDigest     tag = 5092
	tagPayloadDigestType tag = 5093
)

type dependencyTags struct{ names, flags, versions tag }

var (
	providesTags  = dependencyTags{1047, 1112, 1113}
	requiresTags  = dependencyTags{1049, 1048, 1050}
	conflictsTags = dependencyTags{1054, 1053, 1055}
	obsoletesTags = dependencyTags{1090, 1114, 1115}

	recommendsTags  = dependencyTags{5046, 5048, 5047}
	suggestsTags    = dependencyTags{5049, 5051, 5050}
	supplementsTags = dependencyTags{5052, 5054, 5053}
	enhancesTags    = dependencyTags{5055, 5057, 5056}
)

// maxListLength bounds a package's files and each of its dependency lists. A kernel package provides about 30,000
// symbols, and its sources have about 100,000 files.
const maxListLength = 1 << 20

// ReadHeader reads a package's metadata from its header, without verifying any signature.
func ReadHeader(r io.Reader) (Package, error) {
	_, main, err := readHeaders(r)
	if err != nil {
		return Package{}, err
	}
	pkg, err := main.identity()
	if err != nil {
		return Package{}, err
	}
	return main.describe(pkg)
}

func (h header) identity() (Package, error) {
	pkg := Package{Name: h.text(tagName), EVR: EVR{Version: h.text(tagVersion), Release: h.text(tagRelease)}, Arch: h.text(tagArch)}
	if epoch := h.numbers(tagEpoch); len(epoch) > 0 {
		pkg.EVR.Epoch = int(epoch[0])
	}
	if h.has(tagSourcePackage) {
		// In a source package, the arch tag is that of the build machine.
		pkg.Arch = "src"
	}
	if err := pkg.checkIdentity(); err != nil {
		return Package{}, altered("%v", err)
	}
	return pkg, nil
}

func (h header) describe(pkg Package) (Package, error) {
	var ok [9]bool
	pkg.License = h.text(tagLicense)
	pkg.Provides, ok[0] = h.dependencies(providesTags)
	pkg.Requires, ok[1] = h.dependencies(requiresTags)
	pkg.Conflicts, ok[2] = h.dependencies(conflictsTags)
	pkg.Obsoletes, ok[3] = h.dependencies(obsoletesTags)
	pkg.Files, ok[4] = h.files()
	pkg.Weak.Recommends, ok[5] = h.dependencies(recommendsTags)
	pkg.Weak.Suggests, ok[6] = h.dependencies(suggestsTags)
	pkg.Weak.Supplements, ok[7] = h.dependencies(supplementsTags)
	pkg.Weak.Enhances, ok[8] = h.dependencies(enhancesTags)
	if slices.Contains(ok[:], false) {
		return Package{}, altered("its lists of files and dependencies are inconsistent, or past the limits of %d entries and %d MiB",
			maxListLength, maxHeaderData>>20)
	}
	return pkg, nil
}

func (h header) dependencies(tags dependencyTags) ([]Dependency, bool) {
	if max(h.length(tags.names), h.length(tags.versions)) > maxListLength {
		return nil, false
	}
	names, flags, versions := h.texts(tags.names), h.numbers(tags.flags), h.texts(tags.versions)
	if len(flags) != len(names) || len(versions) != len(names) {
		return nil, false
	}
	var list []Dependency
	for i, name := range names {
		dependency := Dependency{Name: name}
		if op := Op(flags[i]) & (Less | Greater | Equal); op != 0 && versions[i] != "" {
			dependency.Op, dependency.EVR = op, new(splitEVR(versions[i]))
		}
		if tags != requiresTags || !dependency.isRPMFeature() {
			list = append(list, dependency)
		}
	}
	return list, true
}

func (h header) files() ([]string, bool) {
	if max(h.length(tagBaseNames), h.length(tagDirNames)) > maxListLength {
		return nil, false
	}
	paths, dirs, dirIndexes := h.texts(tagBaseNames), h.texts(tagDirNames), h.numbers(tagDirIndexes)
	if len(dirIndexes) != len(paths) {
		return nil, false
	}
	// Many files can share one long directory name, so the total needs its own limit.
	size := 0
	for i, dir := range dirIndexes {
		if int(dir) >= len(dirs) || size > maxHeaderData {
			return nil, false
		}
		paths[i] = dirs[dir] + paths[i]
		size += len(paths[i])
	}
	return paths, true
}
