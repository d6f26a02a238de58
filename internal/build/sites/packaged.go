package sites

import (
	"cmp"
	"context"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// variants groups the sites by what they make of RKE2's own charts. Those are in an image archive, which is downloaded
// only after every site has passed its other checks.
type variants struct {
	all   []*variant
	byKey map[string]*variant
}

type variant struct {
	profile *profile.Profile
	tunings map[string]addon.Tuning
	sites   []*surveyed
}

func (v *variants) add(one *surveyed, tailored *addon.Site, version rke2.Version) error {
	prof := tailored.Profile
	tunings, err := addon.Tunings(prof, version, tailored.Rendered)
	if err != nil || len(tunings) == 0 {
		return err
	}
	key := addon.TuningKey(prof, version, tunings)
	if v.byKey[key] == nil {
		if v.byKey == nil {
			v.byKey = map[string]*variant{}
		}
		// The whole profile would keep the site's document in memory.
		slim := &profile.Profile{Path: one.path, RKE2: prof.RKE2, Network: prof.Network, Images: prof.Images}
		for _, a := range prof.Addons {
			slim.Addons = append(slim.Addons, profile.Addon{APIVersions: a.APIVersions})
		}
		v.byKey[key] = &variant{profile: slim, tunings: tunings}
		v.all = append(v.all, v.byKey[key])
	}
	v.byKey[key].sites = append(v.byKey[key].sites, one)
	return nil
}

// TunesPackaged reports whether any site has values for one of RKE2's own charts.
func (s *Survey) TunesPackaged() bool { return len(s.variants.all) > 0 }

// RenderPackaged adds what RKE2's own charts need at each site. files is as addon.RenderPackaged takes it, and alone is
// that function's result for the profile alone.
func (s *Survey) RenderPackaged(ctx context.Context, files map[string][]byte, alone addon.Packaged) error {
	s.images.addAlone(alone.Tuned)
	for _, warning := range alone.Warnings {
		s.warned[warning] = true
	}
	var errs notes
	for _, v := range s.variants.all {
		tuned := map[string][]byte{}
		for name := range v.tunings {
			tuned[name+".yaml"], tuned[name+"-crd.yaml"] = files[name+".yaml"], files[name+"-crd.yaml"]
		}
		packaged, err := addon.RenderPackaged(ctx, v.profile, s.version, tuned, v.tunings)
		for _, one := range v.sites {
			errs.add(who{one.name, v.profile.Path}, err)
			s.judge(one, packaged.Findings...)
			s.warnOf(one, packaged.Warnings)
			s.takePackaged(one, v, packaged)
		}
	}
	s.warnings.warn(s.in.Warnf)
	return cmp.Or(ctx.Err(), errs.err())
}

func (s *Survey) takePackaged(one *surveyed, v *variant, packaged addon.Packaged) {
	_, hasOwnFile := one.content.Sections[bundle.NetworkSection]
	named := func(use addon.Use) bool { return hasOwnFile && addon.GivesVersion(v.profile.Network.Values, use.Ref) }
	for _, use := range packaged.Tuned {
		s.images.add(one, use)
		s.consider(one, "", use, named(use))
	}
	// The site may name the very image that this release has, and that the next will lack.
	for _, use := range slices.DeleteFunc(slices.Clone(packaged.Stock), func(use addon.Use) bool { return !named(use) }) {
		s.consider(one, "", use, true)
	}
}
