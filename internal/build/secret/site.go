package secret

import (
	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const siteRemedy = "a site file is not encrypted, so declare it under the profile's secrets with valuesFor, and supply it with --secrets"

// LocalSite searches as much of a site as it can without the charts.
func LocalSite(s *profile.Site) error {
	c := New(s.Profile, nil)
	c.Settings()
	for _, a := range s.Profile.Addons {
		found := newSearch(keysOnly)
		found.value("", s.Values[a.Name])
		c.add(partOf(a, "values", "values", siteRemedy), found.result)
	}
	return c.Err()
}

// Site searches all that a site adds to its profile: its settings, its values, and what it makes of the templates.
func Site(s *profile.Site, tailored *addon.Site, version rke2.Version) (*Check, error) {
	c := New(s.Profile, nil)
	c.Settings()
	if err := c.Templates(version); err != nil {
		return nil, err
	}
	c.paths()
	for i, a := range tailored.Addons {
		own := tailored.Values[a.Name]
		if own == nil {
			continue
		}
		// A site file holds the values of an absent add-on too.
		p, all := partOf(s.Profile.Addons[i], "values", "values", siteRemedy), newSearch(everything)
		loaded, _ := a.Content()
		if loaded != nil && !a.Absent {
			own = a.Chart.Values
		}
		all.value("", own)
		if len(all.Hits) > 0 && loaded != nil {
			changed := newSearch(everything)
			changed.value("", dropDefaults(own, loaded.Defaults(own)))
			c.add(p, changed.result)
			p.sample = true
		}
		c.add(p, all.result)
	}
	return c, nil
}
