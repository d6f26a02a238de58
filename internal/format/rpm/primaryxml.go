package rpm

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"slices"
	"strconv"
	"strings"
)

// primaryParser parses primary.xml, and interns repeated strings and versions to save memory.
type primaryParser struct {
	*xmlScanner
	// recent holds the last string seen for each hash. A map would be slower, and would grow with every unique name.
	recent   []string
	seed     maphash.Seed
	versions map[EVR]*EVR
	// Lists are built in these buffers and then copied, so that no package keeps spare capacity.
	dependencies []Dependency
	files        []string
}

func parsePrimary(r io.Reader, yield func(Package) bool) error {
	p := primaryParser{xmlScanner: newXMLScanner(r), recent: make([]string, 1<<16), seed: maphash.MakeSeed(), versions: map[EVR]*EVR{}}
	if !p.child(0) && !errors.Is(p.err, io.EOF) {
		return p.err
	}
	if string(p.name) != "metadata" {
		return errors.New("this is not primary metadata: it does not start with <metadata>")
	}
	for count := 1; p.child(1); count++ {
		if string(p.name) != "package" {
			continue
		}
		pkg, err := p.readPackage()
		if err != nil {
			return fmt.Errorf("package %d (%.80q): %w", count, pkg.Name, err)
		}
		if !isSource(pkg) && !yield(pkg) {
			return nil
		}
	}
	if p.child(0) {
		return errors.New("an element follows </metadata>")
	}
	if errors.Is(p.err, io.EOF) {
		return nil
	}
	return p.err
}

func isSource(pkg Package) bool { return pkg.Arch == "src" || pkg.Arch == "nosrc" }

func (p *primaryParser) readPackage() (Package, error) {
	var pkg Package
	for depth := p.depth; p.child(depth); {
		switch string(p.name) {
		case "name":
			pkg.Name = p.intern(p.text())
		case "arch":
			pkg.Arch = p.intern(p.text())
		case "version":
			_, _, pkg.EVR = p.readVersioned()
		case "checksum":
			pkg.Checksum.Algorithm = p.intern(p.find("type"))
			pkg.Checksum.Hex = string(p.text())
		case "size":
			size, err := strconv.ParseUint(string(p.find("package")), 10, 63)
			pkg.Size = int64(size)
			if err != nil {
				p.fail(errors.New("its size is not a number of bytes"))
			}
		case "location":
			p.readLocation(&pkg)
		case "format":
			p.readFormat(&pkg)
		}
	}
	if p.err != nil || isSource(pkg) {
		return pkg, p.err
	}
	err := pkg.checkIdentity()
	if err == nil {
		pkg.Location, err = cleanLocation(pkg.Location)
	}
	if err == nil {
		pkg.Checksum, err = parseChecksum(pkg.Checksum.Algorithm, pkg.Checksum.Hex)
	}
	return pkg, err
}

func (p *primaryParser) readLocation(pkg *Package) {
	for name, value := p.attribute(); len(name) > 0; name, value = p.attribute() {
		switch string(name) {
		case "href":
			pkg.Location = string(value)
		case "xml:base":
			pkg.Base = p.intern(value)
		}
	}
}

func (p *primaryParser) readFormat(pkg *Package) {
	p.files = p.files[:0]
	for depth := p.depth; p.child(depth); {
		switch string(p.name) {
		case "license":
			pkg.License = p.intern(p.text())
		case "provides":
			pkg.Provides = p.readDependencies()
		case "requires":
			pkg.Requires = slices.DeleteFunc(p.readDependencies(), Dependency.isRPMFeature)
		case "conflicts":
			pkg.Conflicts = p.readDependencies()
		case "obsoletes":
			pkg.Obsoletes = p.readDependencies()
		case "recommends":
			pkg.Weak.Recommends = p.readDependencies()
		case "suggests":
			pkg.Weak.Suggests = p.readDependencies()
		case "supplements":
			pkg.Weak.Supplements = p.readDependencies()
		case "enhances":
			pkg.Weak.Enhances = p.readDependencies()
		case "file":
			p.files = append(p.files, p.intern(p.text()))
			p.checkLength(len(p.files))
		}
	}
	pkg.Files = append([]string(nil), p.files...)
}

func (p *primaryParser) readDependencies() []Dependency {
	p.dependencies = p.dependencies[:0]
	for depth := p.depth; p.child(depth); {
		if string(p.name) != "entry" {
			continue
		}
		name, op, evr := p.readVersioned()
		if name == "" {
			p.fail(errors.New("a dependency has no name"))
		}
		dependency := Dependency{Name: name}
		if op != 0 && evr.Version != "" {
			dependency.Op, dependency.EVR = op, p.internVersion(evr)
		}
		p.dependencies = append(p.dependencies, dependency)
		p.checkLength(len(p.dependencies))
	}
	return append([]Dependency(nil), p.dependencies...)
}

var opsByFlags = map[string]Op{"": 0, "EQ": Equal, "LT": Less, "LE": Less | Equal, "GT": Greater, "GE": Greater | Equal}

func (p *primaryParser) readVersioned() (name string, op Op, evr EVR) {
	for {
		attribute, value := p.attribute()
		valid := true
		switch string(attribute) {
		case "":
			return name, op, evr
		case "name":
			name = p.intern(value)
		case "flags":
			op, valid = opsByFlags[string(value)]
		case "epoch":
			if string(value) != "0" {
				var err error
				evr.Epoch, err = parseEpoch(string(value))
				valid = err == nil
			}
		case "ver":
			evr.Version = p.intern(value)
		case "rel":
			evr.Release = p.intern(value)
		}
		if !valid {
			p.fail(fmt.Errorf("%s=%.40q is not valid", attribute, value))
		}
	}
}

func (p *primaryParser) checkLength(length int) {
	if length > maxListLength {
		p.fail(fmt.Errorf("a list is longer than the limit of %d entries", maxListLength))
	}
}

func (p *primaryParser) intern(text []byte) string {
	slot := &p.recent[maphash.Bytes(p.seed, text)%uint64(len(p.recent))]
	if *slot != string(text) {
		*slot = string(text)
	}
	return *slot
}

func (p *primaryParser) internVersion(evr EVR) *EVR {
	// createrepo_c splits a version at its first hyphen, and rpm at its last. The releases of SUSE's kernels have two.
	if i := strings.LastIndexByte(evr.Release, '-'); i >= 0 {
		evr.Version, evr.Release = evr.Version+"-"+evr.Release[:i], evr.Release[i+1:]
	}
	shared, ok := p.versions[evr]
	if !ok {
		shared = new(evr)
		p.versions[evr] = shared
	}
	return shared
}
