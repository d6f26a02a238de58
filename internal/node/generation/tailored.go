package generation

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/artifact/tailor"
	"github.com/bundler/bundler/internal/node/imagestore"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// configName stands for the bundle's config among a generation's originals. No entry has such a path.
const configName = "the bundle's config"

// deriveTailored is derive with the files that a site and the node's identity make of the bundle's. c is what
// tailor.Config returned for s, which is nil for a node that has no site.
func (r *run) deriveTailored(digest store.Digest, c bundle.Config, s *site.File, id inventory.Identity, read tailor.Reader) (*generation, map[string][]byte, error) {
	files, err := tailor.Files(c, s, id, read)
	if err != nil {
		return nil, nil, err
	}
	replaced := map[string]bool{}
	var entries []bundle.Entry
	for _, f := range files {
		replaced[f.Path] = true
		entries = append(entries, bundle.Entry{Entry: f.Entry})
	}
	var originals []file
	for _, entry := range c.Entries {
		if !replaced[entry.Path] {
			entries = append(entries, entry)
		} else if entry.For(id.Role) && entry.Size > 0 {
			originals = append(originals, file{Entry: entry.Entry})
		}
	}
	c.Entries = entries
	g, generated, err := r.derive(digest, &bundle.Platform{Config: c}, id)
	if err != nil {
		return nil, nil, err
	}
	for _, f := range files {
		if _, own := generated[f.Path]; !own {
			generated[f.Path] = f.Content
		}
	}
	// A disk has no pool, and finds the originals in its root.
	if !OnDisk(r.Host) {
		g.Originals = originals
	}
	if s != nil {
		g.Site = s.Summary()
		g.attributeSiteImages(c, s)
		g.SiteFile, err = s.Encode()
	}
	return g, generated, err
}

// attributeSiteImages gives each add-on the images that it needs only with the site's values.
func (g *generation) attributeSiteImages(c bundle.Config, s *site.File) {
	for name, own := range s.Addons {
		a, listed := g.Addons[name]
		if !listed || a.Absent {
			continue
		}
		// Another version of the chart may choose another tag than the one that the site was rendered with.
		otherChart := own.Basis != c.Sites.Charts[name].Basis
		for _, held := range c.Images {
			needed := slices.ContainsFunc(own.Images, func(image site.Image) bool {
				return image.Ref == held.Ref || otherChart && !image.Named && held.Source == bundle.SiteValues && sameRepository(image.Ref, held.Ref)
			})
			if image := (imagestore.Image{Name: imagestore.NameOf(held.Ref), Digest: held.Digest}); needed && !slices.Contains(a.Images, image) {
				a.Images = append(a.Images, image)
			}
		}
		g.Addons[name] = a
	}
}

func sameRepository(a, b string) bool {
	first, err1 := imageref.Parse(a)
	second, err2 := imageref.Parse(b)
	return err1 == nil && err2 == nil && first.Name() == second.Name()
}

// keepConfig adds the bundle's own config to the originals, if the generation can be renewed without the bundle.
func (g *generation) keepConfig(c bundle.Config, generated map[string][]byte) error {
	if c.Sites == nil && len(c.Secrets) == 0 {
		return nil
	}
	data, err := json.Marshal(c)
	if err != nil {
		return fmt.Errorf("%s: %w", configName, err)
	}
	generated[configName] = data
	g.Originals = append(g.Originals, file{Entry: layout.NewFile(configName, poolMode, store.BlobOf(data))})
	return nil
}

// keptConfig returns the file that keepConfig added, if it added one.
func (g *generation) keptConfig() (file, bool) {
	if i := slices.IndexFunc(g.Originals, func(f file) bool { return f.Path == configName }); i >= 0 {
		return g.Originals[i], true
	}
	return file{}, false
}

func (g *generation) renewable() bool {
	_, kept := g.keptConfig()
	return kept
}

// kept lists all that the pool holds for the generation.
func (g *generation) kept() []file { return slices.Concat(g.Files, g.Originals) }
