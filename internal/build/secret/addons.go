package secret

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
)

const (
	addonRemedy = "declare it under secrets, with valuesFor or as a Secret that you refer to by name"
	chartRemedy = "remove it, or list the file in .helmignore"
	indexRemedy = "download the chart and give its path, or use a repository whose addresses need no signature"
)

func partOf(a profile.Addon, part, title, remedy string) place {
	return place{at: a.At, name: "addons/" + a.Name + "/" + part, title: "add-on " + a.Name + ": " + title, remedy: remedy}
}

// Addons searches the add-ons' values, manifests and local charts, and the chart URLs in the lock.
func (c *Check) Addons(ctx context.Context, addons []addon.Addon, locked *lock.Lock) error {
	for _, a := range addons {
		pinned := locked.Addon(a.Name).Chart
		if pinned != nil {
			c.addresses(a.Addon, *pinned)
		}
		if a.Absent {
			continue
		}
		loaded, objects := a.Content()
		c.manifests(a.Addon, objects)
		if loaded == nil {
			continue
		}
		c.values(a.Addon, loaded)
		if a.Chart.Local != nil {
			if err := c.chartFiles(ctx, a.Addon, loaded, *pinned); err != nil {
				return addon.Blame(a.Addon, err)
			}
		}
	}
	return nil
}

// Local runs every check that needs neither a download nor a chart.
func Local(ctx context.Context, prof *profile.Profile) error {
	c := New(prof, nil)
	c.Settings()
	if err := c.Files(ctx, prof.RKE2.Version); err != nil {
		return err
	}
	for _, a := range prof.Addons {
		if a.Absent {
			continue
		}
		if a.Chart != nil {
			// Without the chart, a password cannot be told from the chart's own default, so look only for keys.
			s := newSearch(keysOnly)
			s.value("", a.Chart.Values)
			c.add(partOf(a, "values", "values", addonRemedy), s.result)
		}
		for _, source := range a.Manifests {
			if source.Local == nil {
				continue
			}
			objects, err := manifest.Read(*source.Local)
			if err != nil {
				return addon.Blame(a, err)
			}
			c.manifests(a, objects)
		}
	}
	return c.Err()
}

// addresses checks the URLs that came from a repository's index or a Chart.yaml rather than from the profile.
func (c *Check) addresses(a profile.Addon, pinned lock.Chart) {
	check := func(p place, addresses ...string) {
		s := newSearch(everything)
		for _, address := range addresses {
			if address != "" {
				s.address(address, "")
			}
		}
		c.add(p, s.result)
	}
	if strings.HasPrefix(pinned.Repo, "http") {
		// The provenance file's URL is the chart's plus .prov, so this covers it too.
		check(partOf(a, "repo", "the index's entry for its chart", indexRemedy), pinned.URL)
	}
	for _, d := range pinned.Dependencies {
		remedy := "save the login with `helm repo add`, or put the dependency's archive in charts/"
		check(partOf(a, "chart/dependencies/"+label(d.Name), "the address of the dependency "+d.Name, remedy), d.Repo, d.URL)
	}
}

// manifests searches plain objects. Downloaded ones are public, so only private keys count in them.
func (c *Check) manifests(a profile.Addon, objects []kube.Object) {
	for _, object := range objects {
		s, origin := newSearch(everything), object.Origin
		if strings.Contains(origin, "://") {
			s, origin = newSearch(keysOnly), "the downloaded manifests"
		}
		s.object(object)
		c.add(partOf(a, "manifests", origin, addonRemedy), s.result)
	}
}

// values searches a chart's values. Those that only repeat the chart's defaults do not fail the build.
func (c *Check) values(a profile.Addon, loaded *chart.Chart) {
	p, all := partOf(a, "values", "values", addonRemedy), newSearch(everything)
	all.value("", a.Chart.Values)
	if len(all.Hits) == 0 {
		return
	}
	own := newSearch(everything)
	own.value("", dropDefaults(a.Chart.Values, loaded.Defaults(a.Chart.Values)))
	c.add(p, own.result)
	p.sample = true
	c.add(p, all.result)
}

// dropDefaults returns a copy of value without the scalars and list items that defaults has at the same path.
func dropDefaults(value, defaults any) any {
	switch value := value.(type) {
	case map[string]any:
		known, _ := defaults.(map[string]any)
		changed := map[string]any{}
		for key, inner := range value {
			// Keep name and kind, because they decide how the values beside them are read.
			changed[key] = inner
			if key != "name" && key != "kind" {
				changed[key] = dropDefaults(inner, known[key])
			}
		}
		return changed
	case []any:
		known, _ := defaults.([]any)
		return slices.DeleteFunc(slices.Clone(value), func(item any) bool {
			return slices.ContainsFunc(known, func(other any) bool { return isSame(item, other) })
		})
	}
	if isSame(value, defaults) {
		return nil
	}
	return value
}

// isSame compares as JSON, since Helm and the profile give numbers different types.
func isSame(a, b any) bool {
	first, _ := json.Marshal(a)
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}

// chartFiles searches a local chart. Charts from a repository are public, and are not searched.
func (c *Check) chartFiles(ctx context.Context, a profile.Addon, loaded *chart.Chart, pinned lock.Chart) error {
	p := partOf(a, "chart", "chart "+a.Chart.Local.Name, chartRemedy)
	return c.searchOnce(ctx, p, fmt.Sprint(pinned.Digest, pinned.Folder), func() (*result, error) {
		s, files := newSearch(withSamples), loaded.OwnFiles()
		for _, name := range slices.Sorted(maps.Keys(files)) {
			rules, isSample := withSamples, samplePath.MatchString(name)
			// An archive may be a saved copy of a public chart, so fewer rules apply than to a directory.
			if isSample && !pinned.Folder {
				continue
			}
			if isSample || !pinned.Folder || strings.Contains("/"+name, "/crds/") {
				rules = keysOnly
			}
			if err := s.under(name).within(rules).file(name, bytes.NewReader(files[name])); err != nil {
				return nil, err
			}
		}
		return s.result, nil
	})
}
