package profile

import (
	"slices"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/base/yamldoc"
)

// siteValues reads a site's own values, and merges them over the profile's as a node will. Each file's values and
// valuesFiles go on top of everything before that file.
func (l *loader) siteValues(s *Site, p *Profile) {
	s.Values, s.Profile.Addons = map[string]Values{}, slices.Clone(p.Addons)
	for _, layer := range l.layers {
		names := distinct{}
		for _, item := range objects(yamldoc.Root(layer, &l.report).Get("addons")) {
			i, values := p.chartFor(item.Get("name"), names), l.addonValues(item)
			if i >= 0 && len(values) > 0 {
				name := p.Addons[i].Name
				s.Values[name], s.Profile.Addons[i].At = mergeInto(s.Values[name], values), item.At()
			}
		}
	}
	for i, addon := range s.Profile.Addons {
		if own := s.Values[addon.Name]; own != nil && addon.Chart != nil {
			chart := *addon.Chart
			chart.Values = mergeInto(cloneMaps(chart.Values), cloneMaps(own))
			s.Profile.Addons[i].Chart = &chart
		}
	}
}

// chartFor returns the index of the add-on that a site names, or -1 if it cannot take values.
func (p *Profile) chartFor(name value, names distinct) int {
	if !required(name, "name one of the profile's add-ons") {
		return -1
	}
	i := slices.IndexFunc(p.Addons, func(a Addon) bool { return a.Name == name.Text() })
	if i >= 0 {
		names.claim(name, "name", name.Text())
		if a := p.Addons[i]; a.Manifests != nil || a.LocalPath != nil {
			name.Errorf("the add-on %s at %s is not a chart, so it takes no values; remove it here, or make it a chart", a.Name, a.At)
		}
		return i
	}
	var known []string
	for _, item := range objects(p.Document().Get("addons")) {
		known = append(known, item.Get("name").Text())
	}
	switch near := words.Nearest(name.Text(), known); {
	// Two profiles may share their sites, although one of them disables an add-on.
	case slices.Contains(known, name.Text()):
		name.Warnf("the profile disables the add-on %s, so these values are left out", name.Text())
	case near != "":
		name.Errorf("the profile has no add-on %.60q; did you mean %q?", name.Text(), near)
	default:
		name.Errorf("the profile has no add-on %.60q, and a site cannot add one, since %s; add it to the profile", name.Text(), oneBundle)
	}
	return -1
}

// cloneMaps copies as much as mergeInto may change.
func cloneMaps(values Values) Values {
	clone := make(Values, len(values))
	for key, value := range values {
		if inner, isMap := value.(Values); isMap {
			value = cloneMaps(inner)
		}
		clone[key] = value
	}
	return clone
}
