package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/build/image"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
)

const parallelLookups = 8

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
	selection, err := addon.Select(r.profile, rendered, tuned)
	r.warnAll(selection.Warnings)
	return selection, err
}

// images pins the images that the add-ons and the profile use, and fails on any finding that is not waived.
func (r *resolver) images(ctx context.Context, locked *lock.Lock, rendered []addon.Rendered, findings []profile.Finding) error {
	packaged, err := r.packaged(ctx, locked, rendered)
	if err != nil {
		return err
	}
	selection, err := r.selectImages(rendered, packaged.Tuned)
	if err != nil {
		return err
	}
	needs := slices.DeleteFunc(needsOf(selection.Wanted), func(n need) bool { return inArchives(locked, n.ref()) })
	pinned, err := r.pinImages(ctx, needs)
	if err != nil {
		return err
	}
	for i, n := range needs {
		if pinned[i] == nil {
			locked.AbsentImages = append(locked.AbsentImages, n.ref())
			continue
		}
		locked.Images = append(locked.Images, lock.UsedImage{Image: *pinned[i], For: n.sources()})
		if lacking := slices.DeleteFunc(slices.Clone(r.profile.Arch), pinned[i].Has); len(lacking) > 0 {
			findings = append(findings, profile.Finding{
				Name:    "platform/" + n.ref(),
				Message: fmt.Sprintf("%s (%s) is not built for %s; choose a tag that is, or %s if it never runs", n.ref(), n[0], lacking, n.howToDrop()),
			})
		}
	}
	if r.Locked {
		// Each guess that was left out is among these. One that is left over pins nothing, so the lock still matches.
		locked.AbsentImages = r.Previous.AbsentImages
	}

	unused, err := addon.Judge(r.profile, slices.Concat(findings, packaged.Findings, missingStock(locked, packaged.Stock)))
	for _, waiver := range unused {
		check, _, _ := strings.Cut(waiver.Name, "/")
		if !slices.Contains(checkedElsewhere, check) && !r.secrets.Needs(waiver) {
			r.warnf("%s: waive: %s matches no finding; remove it", waiver.At, waiver.Name)
		}
	}
	return err
}

// pinImages returns a pin for each need, or nil for a guess that its registry does not have. It reports all missing
// images together, but stops at the first error of any other kind.
func (r *resolver) pinImages(ctx context.Context, needs []need) ([]*lock.Image, error) {
	previous := map[string]*lock.Image{}
	for i, used := range r.Previous.Images {
		previous[used.Ref] = &r.Previous.Images[i].Image
	}
	pinned, dropped, missing := make([]*lock.Image, len(needs)), make([]error, len(needs)), make([]error, len(needs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLookups)
	for i, n := range needs {
		// An older lock has the host in lower case. Its digest is kept, so that respelling the name upgrades nothing.
		old := cmp.Or(previous[n.ref()], previous[imageref.CanonicalName(n.ref())])
		// A guess that was pinned once has proved to be an image, so an update must not drop it.
		mayDrop := n.guessed() && old == nil
		if r.updating(PartImages) || slices.ContainsFunc(n.sources(), r.updating) {
			old = nil
		} else if r.knownAbsent(n) {
			continue
		}
		group.Go(func() error {
			pin, err := image.Pin(ctx, r.forImages(), n.ref(), r.profile.Arch, old, r.mayPin)
			switch {
			case err == nil:
				pinned[i] = &pin
			case errors.Is(err, ErrStale):
				return err
			case old != nil || !r.isAbsent(ctx, n, err):
				return explainLookup(n, err)
			case mayDrop:
				dropped[i] = err
			default:
				missing[i] = explainAbsent(n, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	r.warnDropped(needs, dropped)
	return pinned, errors.Join(missing...)
}
