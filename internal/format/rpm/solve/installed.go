package solve

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/format/rpm"
)

// QueryFormat is the format for `rpm -qa --qf` that gives ReadInstalled the most detail.
const QueryFormat = `%{NEVRA}\n[ provides %{PROVIDENEVRS}\n][ requires %{REQUIRENEVRS}\n][ conflicts %{CONFLICTNEVRS}\n][ obsoletes %{OBSOLETENEVRS}\n][ recommends %{RECOMMENDNEVRS}\n][ suggests %{SUGGESTNEVRS}\n]`

const (
	maxInstalledSize = 64 << 20
	maxInstalled     = 100_000
)

// Installed is a package on the host. Only its name is certain to be known.
type Installed rpm.Package

var (
	nevraPattern = regexp.MustCompile(`^(.+)-((?:\d+:)?[^-:]+-[^-:]+)\.(noarch|x86_64(?:_v\d)?|aarch64|i[3-6]86|armv7hl|ppc64le|s390x)(?:\.rpm)?$`)
	namePattern  = regexp.MustCompile(`^(\w[-\w.+]*?)(?:\.(noarch|x86_64|aarch64|i[3-6]86))?$`)
)

// ReadInstalled reads the output of `rpm -qa`, with or without QueryFormat, or one name per line. It sorts the result.
func ReadInstalled(r io.Reader) ([]Installed, error) {
	data, err := textfile.Read(r, maxInstalledSize)
	if errors.Is(err, bytesize.ErrTooLarge) {
		return nil, failure.Input.Errorf("the list is %w", err)
	} else if err != nil {
		return nil, failure.Input.Mark(err)
	}
	var list []Installed
	number := 0
	for line := range bytes.Lines(data) {
		number++
		words := strings.Fields(string(line))
		if i := slices.IndexFunc(words, func(word string) bool { return word[0] == '#' }); i >= 0 {
			words = words[:i]
		}
		if list, err = readLine(list, words); err != nil {
			return nil, failure.Input.Errorf("line %d: %w; write the list with: rpm -qa --qf '%s'", number, err, QueryFormat)
		}
		if len(list) > maxInstalled {
			return nil, failure.Input.Errorf("the list has more packages than the limit of %d; give the list of one host", maxInstalled)
		}
	}
	list = slices.DeleteFunc(list, func(pkg Installed) bool {
		return pkg.Name == "gpg-pubkey" || strings.HasPrefix(pkg.Name, "gpg-pubkey-")
	})
	slices.SortStableFunc(list, func(a, b Installed) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), a.EVR.Compare(b.EVR), strings.Compare(a.Arch, b.Arch))
	})
	return list, nil
}

func readLine(list []Installed, words []string) ([]Installed, error) {
	if len(words) == 0 {
		return list, nil
	}
	if len(words) == 1 {
		pkg, err := readIdentity(words[0])
		return append(list, pkg), err
	}
	if len(list) > 0 {
		last := &list[len(list)-1]
		lists := map[string]*[]rpm.Dependency{
			"provides": &last.Provides, "requires": &last.Requires, "conflicts": &last.Conflicts, "obsoletes": &last.Obsoletes,
			"recommends": &last.Weak.Recommends, "suggests": &last.Weak.Suggests,
		}
		if target := lists[words[0]]; target != nil {
			text := strings.Join(words[1:], " ")
			d, err := rpm.ParseDependency(text)
			if err != nil && !d.IsRich() {
				// Generated capabilities can hold spaces, as those of some fonts do.
				d, err = rpm.Dependency{Name: text}, nil
			}
			*target = append(*target, d)
			return list, err
		}
	}
	return nil, fmt.Errorf("%.80q is not one package", strings.Join(words, " "))
}

func readIdentity(word string) (Installed, error) {
	if strings.HasPrefix(word, "gpg-pubkey-") {
		return Installed{Name: word}, nil
	}
	if match := nevraPattern.FindStringSubmatch(word); match != nil {
		evr, err := rpm.ParseEVR(match[2])
		return Installed{Name: match[1], EVR: evr, Arch: match[3]}, err
	}
	if match := namePattern.FindStringSubmatch(word); match != nil {
		return Installed{Name: match[1], Arch: match[2]}, nil
	}
	return Installed{}, errors.New("this is neither a package's name nor its name-version-release.arch")
}

// closest returns the available package that best matches an installed one: the same build, else the nearest older,
// else the nearest newer. It returns nil if none has that name.
func (p *Pool) closest(pkg *rpm.Package) *rpm.Package {
	var candidates []*rpm.Package
	for _, n := range p.named[pkg.Name] {
		if !p.isInstalled(n) {
			candidates = append(candidates, p.packages[n])
		}
	}
	slices.SortStableFunc(candidates, func(a, b *rpm.Package) int { return b.EVR.Compare(a.EVR) })
	for i, other := range candidates {
		evr := pkg.EVR
		evr.Epoch = cmp.Or(evr.Epoch, other.EVR.Epoch)
		if evr.Version == "" || other.EVR.Compare(evr) <= 0 || i == len(candidates)-1 {
			return other
		}
	}
	return nil
}

// complete fills in the details that the host's list omits, from the closest available package.
func (p *Pool) complete(listed Installed) *rpm.Package {
	pkg := new(rpm.Package(listed))
	match := p.closest(pkg)
	if match == nil {
		if len(pkg.Provides) == 0 {
			pkg.Provides = kernelProvides(pkg)
		}
		return pkg
	}
	pkg.Files = match.Files
	isDetailed := pkg.EVR.Version != "" && len(pkg.Provides) > 0
	if pkg.EVR.Version == "" {
		pkg.EVR, pkg.Arch = match.EVR, cmp.Or(pkg.Arch, match.Arch)
	}
	if pkg.Weak.Recommends == nil && pkg.Weak.Suggests == nil {
		pkg.Weak.Recommends = rebase(match.Weak.Recommends, match.EVR, pkg.EVR)
		pkg.Weak.Suggests = rebase(match.Weak.Suggests, match.EVR, pkg.EVR)
	}
	if isDetailed {
		return pkg
	}
	// A plain `rpm -qa` prints no epoch.
	pkg.EVR.Epoch = cmp.Or(pkg.EVR.Epoch, match.EVR.Epoch)
	pkg.Provides = slices.Concat(pkg.Provides, rebase(match.Provides, match.EVR, pkg.EVR))
	pkg.Requires = rebase(match.Requires, match.EVR, pkg.EVR)
	if pkg.EVR == match.EVR {
		pkg.Conflicts, pkg.Obsoletes = match.Conflicts, match.Obsoletes
	}
	return pkg
}

// rebase rewrites the dependencies that are on the package's own version, from, to be on version to.
func rebase(list []rpm.Dependency, from, to rpm.EVR) []rpm.Dependency {
	list = slices.Clone(list)
	for i, d := range list {
		if d.NamesKernel() {
			list[i].EVR = rebaseKernel(*d.EVR, from, to)
			continue
		}
		if d.EVR == nil || d.EVR.Version != from.Version {
			continue
		}
		evr := rpm.EVR{Epoch: d.EVR.Epoch, Version: to.Version, Release: d.EVR.Release}
		// The packages of a kernel's variant add its name to their release, as in 1.el9+rt.
		if rest, ok := strings.CutPrefix(evr.Release, from.Release); ok && (rest == "" || rest[0] == '+') {
			evr.Release = to.Release + rest
		}
		list[i].EVR = &evr
	}
	return list
}
