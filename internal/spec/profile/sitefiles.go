package profile

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/yamldoc"
)

const (
	// MaxSites limits the sites of one profile.
	MaxSites = 10_000
	// maxSiteEntries limits the files and directories that are searched for sites.
	maxSiteEntries = 100_000
	// maxStraySize is the size of the largest file of another type that is examined in case it is a site.
	maxStraySize = 1 << 20
)

var (
	yamlName = regexp.MustCompile(`(?i)\.ya?ml$`)
	// Notepad adds .txt to a name without showing it.
	notepadName = regexp.MustCompile(`(?i)\.ya?ml\.txt$`)
	// ignoredName matches hidden files, and what editors, patch, file managers and a build leave beside a file.
	ignoredName = regexp.MustCompile(`(?i)^\.|^#.*#$|^~\$|~$|^__MACOSX$|\.(bak|backup|old|orig|rej|save(\.\d+)?|sw[a-p]|tmp|site)$`)
)

// siteSearch finds the sites among the files that a profile's sites key leads to.
type siteSearch struct {
	*loader
	// The keys of these are real paths. profiles has what the profile itself reads, and named what any site does.
	profiles, seen, named map[string]bool
	followed              map[string]bool
	entries               int
	found                 []siteCandidate
}

type siteCandidate struct {
	item value // of the profile's sites
	path string
	// listed means that item names this very file. hasName and hasFormat describe the file's own keys.
	listed, hasName, hasFormat bool
}

// findSites returns the paths in the profile's sites key, and the sites that they lead to. It must run after everything
// else that names a file, since such a file is not a site.
func (l *loader) findSites(v value, profilePath string) (paths []Path, sites []string) {
	if len(v.Items()) == 0 {
		if v.IsSet() {
			v.Errorf("the list is empty; name a site or a directory of them, or write null for a profile without sites")
		}
		return nil, nil
	}
	s := siteSearch{loader: l, profiles: map[string]bool{}, seen: map[string]bool{}, named: map[string]bool{}, followed: map[string]bool{}}
	for _, read := range append(slices.Clone(l.reads), profilePath) {
		s.profiles[realPath(read)] = true
	}
	complete := true
	for _, item := range v.Items() {
		if strings.Contains(item.Text(), "*") {
			item.Errorf("a pattern is not expanded; name the directory, and every .yaml or .yml file in it is read")
		}
		path, info := l.path(item)
		paths, complete = append(paths, path), complete && info != nil
		if info != nil {
			s.visit(item, path.Host, info, true)
		}
	}
	sites = s.sites()
	switch {
	case s.entries > maxSiteEntries:
		v.Errorf("this leads to more than %d files; name a directory that holds only sites", maxSiteEntries)
	case len(sites) > MaxSites:
		v.Errorf("there are %d sites, and the limit is %d; divide them among profiles that extend this one", len(sites), MaxSites)
	case len(sites) == 0 && complete:
		v.Errorf("there is no site here; add a file such as berlin.yaml with `apiVersion: %s` and a name, or remove this key", SiteAPIVersion)
	}
	return paths, sites
}

func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func (s *siteSearch) visit(item value, path string, info fs.FileInfo, listed bool) {
	resolved := realPath(path)
	switch {
	case !listed && s.profiles[resolved]:
	case info.IsDir():
		if !s.seen[resolved] {
			s.seen[resolved] = true
			s.walk(item, path)
		}
	case !info.Mode().IsRegular():
		if listed || yamlName.MatchString(path) {
			item.Errorf("%s is not a regular file; name a site, or a directory of them", path)
		}
	case listed || yamlName.MatchString(path) || info.Size() <= maxStraySize:
		s.found = append(s.found, s.examine(siteCandidate{item: item, path: path, listed: listed}))
	}
}

func (s *siteSearch) walk(item value, dir string) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		item.Errorf("%v", err)
	}
	for _, entry := range entries {
		s.entries++
		if s.entries > maxSiteEntries {
			return
		}
		path := filepath.Join(dir, entry.Name())
		switch info, err := os.Stat(path); {
		// A directory such as old or berlin.site may well hold sites.
		case ignoredName.MatchString(entry.Name()) && (err != nil || !info.IsDir() || strings.ContainsAny(entry.Name()[:1], "._")):
		case err != nil:
			item.Errorf("%v; if it is a link, mend or remove it", err)
		default:
			s.visit(item, path, info, false)
		}
	}
}

// examine reads what a file says about itself and about others. Its faults are reported when it is read as a site.
func (s *siteSearch) examine(c siteCandidate) siteCandidate {
	doc, ok := peek(c.path)
	if !ok {
		return c
	}
	c.hasName, c.hasFormat = doc.Get("name").IsSet(), strings.HasPrefix(doc.Get("apiVersion").Text(), "bundler/site")
	if c.listed || yamlName.MatchString(c.path) {
		s.follow(doc, 0)
	}
	return c
}

func peek(path string) (doc value, ok bool) {
	var ignored yamldoc.Report
	node, _ := yamldoc.ReadFile(path, &ignored)
	if node == nil {
		return doc, false
	}
	return yamldoc.Root(node, &ignored), true
}

// follow records the files that a site names, directly or through those that it extends.
func (s *siteSearch) follow(doc value, depth int) {
	name := func(v value) string {
		host := s.locate(v, v.Text()).Host
		s.named[realPath(host)] = true
		return host
	}
	for _, addon := range objects(doc.Get("addons")) {
		for _, item := range addon.Get("valuesFiles").Items() {
			name(item)
		}
	}
	for _, item := range doc.Get("extends").Items() {
		host := name(item)
		if info, err := os.Stat(host); err != nil || !info.Mode().IsRegular() || s.followed[host] || depth >= maxExtends {
			continue
		}
		s.followed[host] = true
		if base, ok := peek(host); ok {
			s.follow(base, depth+1)
		}
	}
}

// sites leaves out the files that sites name, unless such a file is a whole site itself.
func (s *siteSearch) sites() (paths []string) {
	listed := map[string]bool{}
	for _, c := range s.found {
		if c.listed {
			listed[realPath(c.path)] = true
		}
	}
	for _, c := range s.found {
		switch resolved := realPath(c.path); {
		case s.seen[resolved], s.named[resolved] && (!c.hasName || !c.hasFormat):
		case listed[resolved] || yamlName.MatchString(c.path):
			s.seen[resolved], paths, s.reads = true, append(paths, c.path), append(s.reads, c.path)
		case s.named[resolved]:
		case c.hasFormat || notepadName.MatchString(c.path):
			c.item.Errorf("%s looks like a site, but only names that end in .yaml or .yml are read; rename it; %s", c.path, notASite)
		}
	}
	return paths
}
