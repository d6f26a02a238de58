package sites

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/build/addon/podsecurity"
	"github.com/bundler/bundler/internal/build/compose"
	"github.com/bundler/bundler/internal/build/secret"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Input is a profile whose release and add-ons are pinned.
type Input struct {
	Profile *profile.Profile
	Lock    *lock.Lock
	// Addons are as addon.Load returns them. Render lifts the CRDs of those that are too large.
	Addons []addon.Addon
	// Findings are those that came up while pinning, which every site has.
	Findings []profile.Finding
	// SearchSecrets may be false for a command that writes no file.
	SearchSecrets bool
	Warnf         Warnf
}

// Survey is what remains of the sites once each has been rendered and checked. It keeps no rendered object of a site,
// so its size hardly depends on the charts.
type Survey struct {
	// Alone is what the add-ons come to with the profile's values alone.
	Alone []addon.Rendered
	// Bundle is what the bundle says about sites.
	Bundle *bundle.Sites
	// Renders counts the times that the templates of an add-on's chart have run.
	Renders int

	in       Input
	version  rke2.Version
	sites    []*surveyed
	images   imageUses
	variants variants
	// findings has those that are not waived, and needed the waivers that cover any.
	findings, warnings notes
	needed             map[profile.Waiver]bool
	// warned has the warnings of the profile alone, which are not repeated for sites.
	warned map[string]bool
}

// surveyed is one site.
type surveyed struct {
	who
	waive      []profile.Waiver
	registries rke2.Registries
	// content lacks its revision and its images, which are among the candidates.
	content    site.Site
	candidates []candidate
}

// Render renders and checks every site. Its error covers all the sites that fail. If sites only have findings, it
// leaves those for Err.
func Render(ctx context.Context, in Input) (*Survey, error) {
	s := &Survey{in: in, version: in.Lock.RKE2.Version, needed: map[profile.Waiver]bool{}, warned: map[string]bool{}, images: newImageUses()}
	fleet, err := addon.NewFleet(ctx, in.Profile, s.version, in.Addons)
	if err == nil {
		err = s.takeProfile(fleet)
	}
	if err != nil {
		return nil, err
	}
	var errs notes
	for each, err := range in.Profile.Sites() {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			errs.addUnreadable(err)
		} else {
			errs.add(whoIs(each), s.visit(ctx, fleet, each))
		}
	}
	s.Renders = fleet.Renders()
	s.warnings.warn(in.Warnf)
	if err := errs.err(); err != nil {
		return nil, cmp.Or(ctx.Err(), errors.Join(err, s.Err()))
	}
	return s, ctx.Err()
}

func (s *Survey) takeProfile(fleet *addon.Fleet) (err error) {
	s.Alone = fleet.Alone
	for _, warning := range podsecurity.Warnings(s.in.Profile, s.version) {
		s.warned[warning] = true
	}
	for _, a := range s.Alone {
		s.images.addAlone(a.Uses())
		for _, warning := range a.Warnings {
			s.warned[warning] = true
			s.in.Warnf("%s", warning)
		}
	}
	s.Bundle, err = describeProfile(s.in, fleet)
	return err
}

func (s *Survey) visit(ctx context.Context, fleet *addon.Fleet, each *profile.Site) error {
	tailored := fleet.Tailor(each.Profile, each.Values)
	prof := tailored.Profile
	one := &surveyed{who: whoIs(each), waive: prof.Waive, registries: prof.RKE2.Registries}
	// Secrets come first, because a template's error may quote a value.
	if err := s.searchSecrets(each, tailored); err != nil {
		return err
	}
	if err := cmp.Or(s.checkTemplates(prof), fleet.Render(ctx, tailored)); err != nil {
		return err
	}
	s.judge(one, slices.Concat(s.in.Findings, addon.Check(prof, s.version, tailored.Rendered))...)
	warnings := slices.Concat(tailored.Warnings, podsecurity.Warnings(prof, s.version))
	for _, a := range tailored.Rendered {
		warnings = append(warnings, a.Warnings...)
		s.takeImages(one, a, tailored.Named[a.Name])
	}
	s.warnOf(one, warnings)
	var err error
	if one.content, err = s.contentOf(each, tailored); err != nil {
		return err
	}
	s.sites = append(s.sites, one)
	return s.variants.add(one, tailored, s.version)
}

func (s *Survey) searchSecrets(each *profile.Site, tailored *addon.Site) error {
	if !s.in.SearchSecrets {
		return nil
	}
	check, err := secret.Site(each, tailored, s.version)
	if err != nil {
		return err
	}
	for _, waiver := range each.Profile.Waive {
		s.needed[waiver] = s.needed[waiver] || check.Needs(waiver)
	}
	return check.Err()
}

// checkTemplates repeats what Check has done, if the release was not known then.
func (s *Survey) checkTemplates(prof *profile.Profile) error {
	if prof.RKE2.Version == s.version {
		return nil
	}
	pinned := onlyTemplates(prof)
	pinned.RKE2.Version = s.version
	return compose.Check(pinned)
}

func (s *Survey) warnOf(one *surveyed, warnings []string) {
	for _, warning := range warnings {
		if !s.warned[warning] {
			s.warnings.addText(one.who, warning)
		}
	}
}
