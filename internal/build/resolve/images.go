package resolve

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/build/image"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
)

// checkedElsewhere lists the checks whose findings this stage does not see, so their waivers never count as unused.
var checkedElsewhere = []string{stockCheck, pinCheck, "arch", "disable", "disk", "setting"}

// need lists every use of one image, with guesses last.
type need []addon.Use

func needsOf(sorted []addon.Use) []need {
	var needs []need
	for i, use := range sorted {
		if i == 0 || use.Ref != sorted[i-1].Ref {
			needs = append(needs, nil)
		}
		needs[len(needs)-1] = append(needs[len(needs)-1], use)
	}
	return needs
}

func (n need) ref() string   { return n[0].Ref }
func (n need) guessed() bool { return n[0].Guessed }

func (n need) sources() []string {
	var sources []string
	for _, use := range n {
		sources = append(sources, use.Source)
	}
	slices.Sort(sources)
	return slices.Compact(sources)
}

// howToDrop returns the way to leave the image out. images.exclude has no effect on images.include.
func (n need) howToDrop() string {
	switch sources := n.sources(); {
	case !slices.Contains(sources, addon.SourceInclude):
		return "add it to images.exclude"
	case len(sources) > 1:
		return "remove it from images.include and add it to images.exclude"
	}
	return "remove it from images.include"
}

func (s Sources) forImages() image.Sources {
	return image.Sources{Fetcher: s.Fetcher, Store: s.Store, Registries: s.Registries}
}

// selectImages returns every image that the profile asks for.
func (r *resolver) selectImages(rendered []addon.Rendered, tuned []addon.Use) (addon.Selection, error) {
	tuned = slices.Concat(tuned, r.fileUses)
	if r.survey != nil {
		tuned = slices.Concat(tuned, r.survey.Uses())
	}
	selection, err := addon.Select(r.profile, rendered, tuned)
	if r.survey != nil {
		selection.Wanted = r.survey.Annotate(selection.Wanted)
	}
	r.warnAll(selection.Warnings)
	return selection, err
}

// images pins the images that the add-ons and the profile use, and fails on any finding that is not waived.
func (r *resolver) images(ctx context.Context, locked *lock.Lock, rendered []addon.Rendered, findings []profile.Finding) error {
	packaged, err := r.packaged(ctx, locked, rendered)
	if err == nil && r.survey != nil {
		err = r.sitesPackaged(ctx, locked, packaged)
	}
	if err != nil {
		return err
	}
	selection, err := r.selectImages(rendered, packaged.Tuned)
	if err != nil {
		return err
	}
	needs := slices.DeleteFunc(needsOf(selection.Wanted), func(n need) bool { return inArchives(locked, n.ref()) })
	pinned, err := r.pinImages(ctx, needs)
	if err == nil {
		err = r.cacheAbsent(needs, pinned)
	}
	if err != nil {
		return err
	}
	for i, n := range needs {
		switch {
		case pinned[i] != nil:
			locked.Images = append(locked.Images, lock.UsedImage{Image: *pinned[i], For: n.lockedFor()})
			findings = append(findings, r.checkPlatforms(n, *pinned[i])...)
		case !n.siteOnly():
			locked.AbsentImages = append(locked.AbsentImages, n.ref())
		}
	}
	if r.Locked {
		// Each guess that was left out is among these. One that is left over pins nothing, so the lock still matches.
		locked.AbsentImages = r.Previous.AbsentImages
	}

	findings = append(findings, missingStock(locked, packaged.Stock)...)
	if r.survey != nil {
		r.survey.Judge(findings...)
		r.survey.WarnOfWaivers(r.mayBeNeeded)
		return r.survey.Err()
	}
	unused, err := addon.Judge(r.profile, slices.Concat(findings, packaged.Findings))
	for _, waiver := range slices.DeleteFunc(unused, r.mayBeNeeded) {
		r.warnf("%s: waive: %s matches no finding; remove it", waiver.At, waiver.Name)
	}
	return err
}

func (r *resolver) mayBeNeeded(waiver profile.Waiver) bool {
	check, _, _ := strings.Cut(waiver.Name, "/")
	return slices.Contains(checkedElsewhere, check) || r.secrets.Needs(waiver)
}

// checkPlatforms returns the finding for an image that lacks an architecture. If that concerns only the sites that use
// the image, it goes to the survey instead.
func (r *resolver) checkPlatforms(n need, pinned lock.Image) []profile.Finding {
	lacking := slices.DeleteFunc(slices.Clone(r.profile.Arch), pinned.Has)
	if len(lacking) == 0 {
		return nil
	}
	use := n[0]
	use.Sites = ""
	f := profile.Finding{
		Name:    "platform/" + n.ref(),
		Message: fmt.Sprintf("%s (%s) is not built for %s; choose a tag that is, or %s if it never runs", n.ref(), use, lacking, n.howToDrop()),
	}
	isAskedFor := func(use addon.Use) bool {
		return slices.Contains([]string{addon.SourceInclude, addon.SourceLists, addon.SourceFiles}, use.Source) || strings.HasPrefix(use.FoundAt, "rke2.config.")
	}
	if r.survey == nil || slices.ContainsFunc(n, isAskedFor) {
		return []profile.Finding{f}
	}
	r.survey.JudgeImage(n.ref(), f)
	return nil
}
