package diff

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/ship/siteview"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/store"
)

// OfSite returns the Side for a site file.
func OfSite(source string, f *site.File) Side {
	return Side{Source: source, Kind: "site", Name: f.Name, Digest: f.Digest, Profile: f.Profile, Revision: f.Revision, site: f}
}

func compareSites(old, next Side) (*Report, error) {
	if old.site == nil || next.site == nil {
		if old.site == nil {
			old, next = next, old
		}
		return nil, failure.Input.Errorf("%s is a site file and %s is a %s, which have nothing to compare; give two site files, "+
			"or see whether a site file suits a bundle with `bundler verify BUNDLE --site FILE`", old.Source, next.Source, next.Kind)
	}
	r := &Report{Old: old, New: next, Differs: old.Digest != next.Digest, Notes: []string{}}
	// Only the revisions of one site are in any order.
	var isOlder olderFunc
	if old.Name == next.Name && old.Profile == next.Profile {
		isOlder = func(string, string) bool { return next.Revision < old.Revision }
	} else {
		r.notef("These are the files of different sites, so a node that has one refuses the other.")
	}
	r.Versions = r.compareOnce(revision, isOlder)
	r.Settings = r.compareOnce(siteSettings, nil)
	r.Values = r.compareOnce(func(s Side) []item { return lineItems(siteview.Values(&s.site.Site)) }, nil)
	r.Images = r.compareOnce(siteImages, olderTag)
	r.Files = r.compareOnce(siteFiles, nil)
	r.Inventory = r.compareOnce(siteInventory, nil)

	data, err := next.site.Encode()
	r.Carry = Carry{Total: int64(len(data)), Uncounted: []string{}, Whole: []string{}}
	if r.Differs {
		r.Carry.Bytes, r.Carry.Blobs = r.Carry.Total, 1
	}
	return r, err
}

func (r *Report) sites() bool { return r.New.site != nil }

func revision(s Side) []item {
	return present(factVersion, map[string]string{"revision": strconv.Itoa(s.Revision)})
}

func lineItems(lines []siteview.Line) (items []item) {
	for _, line := range lines {
		items = append(items, item{name: line.Name, facts: Facts{factValue: line.Text}, secret: line.Secret})
	}
	return items
}

func siteSettings(s Side) []item {
	items := present(factValue, map[string]string{"name": s.Name, "profile": s.Profile, "rke2.role": string(s.site.Role)})
	bases := map[string]string{}
	for section, digest := range s.site.Sections {
		bases["the profile's "+string(section)] = string(digest)
	}
	for name, addon := range s.site.Addons {
		bases["the profile's chart and values for "+name] = string(addon.Basis)
	}
	return slices.Concat(items, present(factDigest, bases), lineItems(siteview.Settings("rke2.config.", s.site.Config, s.site.UnsetConfig...)))
}

func siteImages(s Side) (items []item) {
	users := map[string][]string{}
	for _, image := range siteview.Images(&s.site.Site) {
		users[image.Ref] = append(users[image.Ref], image.Source)
	}
	for _, ref := range slices.Sorted(maps.Keys(users)) {
		name := ref
		if parsed, err := imageref.Parse(ref); err == nil {
			name = parsed.Name()
		}
		tagged, _, _ := strings.Cut(ref, "@")
		tag := strings.TrimPrefix(strings.TrimPrefix(tagged, name), ":")
		items = append(items, item{name: name, slot: tag, facts: Facts{factRef: ref, factVersion: tag, factSource: join(users[ref])}})
	}
	return items
}

func siteFiles(s Side) (items []item) {
	for _, file := range s.site.Files {
		items = append(items, item{name: file.Path, slot: string(file.Role), facts: Facts{
			factPath: file.Path, factType: "file", factRole: string(file.Role), factDigest: string(store.BlobOf([]byte(file.Text)).Digest),
		}})
	}
	return items
}

func siteInventory(s Side) []item {
	removed := present(factValue, map[string]string{"cluster.labels that the site removes": join(s.site.UnsetLabels)})
	return append(inventoryItems(s.site.Cluster), removed...)
}

// needs lists what a node must be given besides the bundle.
func needs(s Side) map[string]string {
	config, values := s.config(), map[string]string{}
	if config.Sites != nil {
		values["site file"] = "needed"
	}
	for _, secret := range config.Secrets {
		values["secret "+secret.Name] = siteview.Destination(secret)
	}
	return values
}

// hidden returns the change, without its values if they are secret.
func (c Change) hidden(secret bool) Change {
	for _, facts := range []Facts{c.Old, c.New} {
		if secret && facts != nil {
			facts[factValue] = siteview.Hidden
		}
	}
	return c
}
