package profile

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

const maxExtends = 64 // files, direct and indirect

type value = yamldoc.Value

type loader struct {
	report yamldoc.Report
	top    string // the directory of the profile that was named
	// format is that of a profile or of a site. readable reports a file of another format, and returns false for it.
	format   *shape
	readable func(doc value) bool
	files    int
	reads    []string
	sources  []Source
	// layers has each file that was read, in the order in which they override one another.
	layers []*yamldoc.Node
}

// Load reads a profile and those that it extends, without using the network. The error lists every problem, one to a
// line. Warnings are returned even with an error.
func Load(path string) (*Profile, []Problem, error) {
	l := &loader{top: filepath.Dir(path), format: &format, readable: isProfileFormat}
	root, err := l.read(Path{Host: path, Name: filepath.Base(path)}, nil)
	if err != nil {
		return nil, nil, err
	}
	var p *Profile
	if root != nil {
		p = l.profile(yamldoc.Root(root, &l.report), path)
		p.Path, p.Reads, p.root = path, slices.Concat(l.reads, []string{path}), root
		p.Sources = l.sources
		p.warned = map[Problem]bool{}
		for _, warning := range l.report.Warnings() {
			p.warned[warning] = true
		}
	}
	if err := l.report.Err(); err != nil {
		return nil, l.report.Warnings(), err
	}
	return p, l.report.Warnings(), nil
}

// read returns a file merged over those that it extends. It returns nil if any is unreadable, to avoid false errors
// about the keys that it would have set.
func (l *loader) read(file Path, extending []fs.FileInfo) (*yamldoc.Node, error) {
	data, err := yamldoc.ReadBytes(file.Host)
	if err != nil {
		return nil, err
	}
	l.sources = append(l.sources, Source{file.Name, store.BlobOf(data).Digest})
	node := yamldoc.Parse(file.Host, data, &l.report)
	if node == nil {
		return nil, nil
	}
	self, err := os.Stat(file.Host)
	if err != nil {
		return nil, err
	}
	extending = append(extending, self)
	doc := yamldoc.Root(node, &l.report)
	if !l.readable(doc) {
		return nil, nil
	}

	var merged *yamldoc.Node
	for _, name := range doc.Get("extends").Items() {
		base := l.base(name, extending)
		if base == nil {
			return nil, nil
		}
		if yamldoc.Root(base, &l.report).IsSet() {
			merged = l.format.Merge(merged, base)
		}
	}
	l.layers = append(l.layers, node)
	return l.format.Merge(merged, node), nil
}

// isProfileFormat returns false only for a site and a site file, whose other keys would all be reported as wrong.
func isProfileFormat(doc value) bool {
	const remedy = "list the site under sites in its profile, and give that profile here"
	switch version := doc.Get("apiVersion"); {
	case strings.HasPrefix(version.Text(), "bundler/site"):
		version.Errorf("this is a site, not a profile; %s", remedy)
		return false
	case doc.Has("signatures") && strings.Contains(doc.Get("mediaType").Text(), "bundler.site"):
		doc.Errorf("this is a site file, which a build writes, not a profile; give the profile here, or read the file with `bundler inspect`")
		return false
	case version.IsSet() && version.Text() != APIVersion:
		version.Errorf("%.60q is not a format that this bundler reads; write %s, or use a newer bundler", version.Text(), APIVersion)
	}
	return true
}

func (l *loader) base(name value, extending []fs.FileInfo) *yamldoc.Node {
	file, info := l.path(name)
	l.files++
	if info == nil {
		return nil
	}
	if slices.ContainsFunc(extending, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
		name.Errorf("%s extends this file in turn, which is a cycle; remove one of the two", file.Host)
		return nil
	}
	if l.files > maxExtends {
		name.Errorf("a profile may extend at most %d files in all", maxExtends)
		return nil
	}
	base, err := l.read(file, extending)
	if err != nil {
		name.Errorf("%v", err)
	}
	return base
}

var namePattern = regexp.MustCompile(`^[a-z0-9]([-_.a-z0-9]{0,61}[a-z0-9])?$`)

func (l *loader) profile(doc value, path string) *Profile {
	if !doc.IsMap() {
		doc.Errorf("this is not a profile: it has no keys; `bundler init` prints one to start from")
		return &Profile{}
	}
	refuseWholeNetplanFiles(doc.Get("cluster"))
	format.Check(doc)
	required(doc.Get("apiVersion"), "add `apiVersion: "+APIVersion+"`")
	p := &Profile{Name: strings.ToLower(doc.Get("name").Text()), Arch: arches(doc.Get("arch"))}
	if name := doc.Get("name"); required(name, "add a name for the bundle, such as `name: edge`") && !namePattern.MatchString(p.Name) {
		name.Errorf("%.80q cannot name a bundle; use up to 63 letters, digits, -, _ or . that start and end with a letter or digit", name.Text())
	}
	p.Waive = waivers(doc.Get("waive"))
	p.readSettings(doc)
	p.RPM = l.rpm(doc.Get("rpm"), p.RKE2.Install)
	p.CNIPlugins = readCNIPlugins(doc.Get("cniPlugins"))
	p.Addons = l.addons(doc.Get("addons"))
	p.Images = l.images(doc.Get("images"))
	p.Files = l.extraFiles(doc.Get("files"), p.Arch)
	p.readSecrets(doc)
	p.OS = l.system(doc.Get("os"), p.Arch)
	p.SitePaths, p.siteFiles = l.findSites(doc.Get("sites"), path)
	p.readInventory(doc)
	return p
}

// readSettings reads the sections that the others depend on. It runs again for each site.
func (p *Profile) readSettings(doc value) {
	p.RKE2 = p.readRKE2(doc.Get("rke2"))
	p.Network = readNetwork(doc.Get("network"), doc.Get("rke2").Get("config"))
}

// readInventory reads the cluster, and checks the sections against one another. It runs again for each site.
func (p *Profile) readInventory(doc value) {
	p.Cluster = readCluster(doc.Get("cluster"), p)
	p.checkRegistryFiles(doc.Get("rke2").Get("registries"))
	checkAgainstCluster(doc.Get("rke2").Get("config"), p)
	p.checkDisabledAddons(doc.Get("rke2").Get("config"))
}

func required(v value, remedy string) bool {
	if v.Text() == "" {
		v.Errorf("missing; %s", remedy)
	}
	return v.Text() != ""
}

func arches(v value) []rke2.Arch {
	var all []rke2.Arch
	for _, item := range v.Items() {
		for name := range strings.SplitSeq(item.Text(), ",") {
			if arch, err := rke2.ParseArch(strings.TrimSpace(name)); err != nil {
				item.Errorf("%v", err)
			} else {
				all = append(all, arch)
			}
		}
	}
	if len(all) == 0 {
		return []rke2.Arch{rke2.AMD64}
	}
	return sortedSet(all)
}

// distinct records values that must be unique, with the position of their first use.
type distinct map[string]Position

func (d distinct) claim(v value, what, key string) {
	if first, taken := d[what+key]; taken {
		v.Errorf("the %s %s is already used at %s; each must be different", what, key, first)
		return
	}
	d[what+key] = v.At()
}
