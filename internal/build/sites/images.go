package sites

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/spec/imageref"
)

// imageUses records who uses each image, and where.
type imageUses struct {
	alone map[addon.Use]bool
	// aloneRefs has the images of the profile alone by source.
	aloneRefs map[string][]string
	byUse     map[addon.Use][]*surveyed
	byRef     map[string][]*surveyed
}

func newImageUses() imageUses {
	return imageUses{map[addon.Use]bool{}, map[string][]string{}, map[addon.Use][]*surveyed{}, map[string][]*surveyed{}}
}

func (u imageUses) addAlone(uses []addon.Use) {
	for _, use := range uses {
		u.alone[use] = true
		if !slices.Contains(u.aloneRefs[use.Source], use.Ref) {
			u.aloneRefs[use.Source] = append(u.aloneRefs[use.Source], use.Ref)
		}
	}
}

func (u imageUses) add(one *surveyed, use addon.Use) {
	once := func(all []*surveyed) []*surveyed {
		if len(all) > 0 && all[len(all)-1] == one {
			return all
		}
		return append(all, one)
	}
	u.byUse[use], u.byRef[use.Ref] = once(u.byUse[use]), once(u.byRef[use.Ref])
}

func (u imageUses) users(ref string) []*surveyed {
	return slices.Compact(slices.SortedFunc(slices.Values(u.byRef[ref]), func(a, b *surveyed) int { return cmp.Compare(a.name, b.name) }))
}

func namesOf(all []*surveyed) []string {
	names := make([]string, len(all))
	for i, one := range all {
		names[i] = one.name
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Users returns the names of the sites whose add-ons or network use an image.
func (s *Survey) Users(ref string) []string { return namesOf(s.images.byRef[ref]) }

// Uses returns the places where sites ask for an image and the profile alone does not.
func (s *Survey) Uses() (uses []addon.Use) {
	for use, users := range s.images.byUse {
		if !s.images.alone[use] {
			use.SiteOnly, use.Sites = true, Describe(namesOf(users), MaxNamed)
			uses = append(uses, use)
		}
	}
	return addon.Sorted(uses)
}

// Annotate adds the sites to the uses of the profile alone, and marks those of images that no site uses.
func (s *Survey) Annotate(uses []addon.Use) []addon.Use {
	for i, use := range uses {
		switch users := s.images.byUse[use]; {
		case !s.images.alone[use]:
		case users != nil:
			uses[i].Sites = Describe(namesOf(users), FewNamed)
		case s.images.byRef[use.Ref] == nil:
			uses[i].Unused, uses[i].Guessed = true, true
		}
	}
	return addon.Sorted(uses)
}

// candidate is an image that a site file lists, if the bundle turns out to hold it.
type candidate struct {
	// addon is "" for an image of RKE2's own charts.
	addon string
	site.Image
}

func (s *Survey) takeImages(one *surveyed, a addon.Rendered, named []string) {
	for _, use := range a.Uses() {
		s.images.add(one, use)
		// A chart's metadata also lists the images of parts that are turned off.
		if !use.Optional && !strings.HasPrefix(use.FoundAt, "Chart/") {
			s.consider(one, a.Name, use, slices.Contains(named, use.Ref))
		}
	}
}

// consider makes an image a candidate if it is the site's doing. One that the site names counts even if the profile
// alone has it too, because a later profile may not.
func (s *Survey) consider(one *surveyed, addonName string, use addon.Use, named bool) {
	ref, err := imageref.Parse(use.Ref)
	alone := s.images.aloneRefs[use.Source]
	if err != nil || one.registries.Serves(ref.Registry) || !named && slices.Contains(alone, use.Ref) {
		return
	}
	c := candidate{addonName, site.Image{Ref: use.Ref, Named: named}}
	if !named {
		c.FollowsRKE2 = addonName == "" || strings.HasPrefix(strings.TrimPrefix(ref.Tag, "v")+".", fmt.Sprintf("1.%d.", s.version.Minor))
		c.Second = slices.ContainsFunc(alone, c.Resembles)
	}
	if !slices.Contains(one.candidates, c) {
		one.candidates = append(one.candidates, c)
	}
}

// Contents returns the content of each site file without its revision, sorted by name. held reports whether the bundle
// has an image for every architecture, and released whether RKE2's archives do.
func (s *Survey) Contents(held, released func(ref string) bool) []site.Site {
	contents := make([]site.Site, len(s.sites))
	for i, one := range s.sites {
		content := one.content
		content.Addons = maps.Clone(content.Addons)
		slices.SortFunc(one.candidates, func(a, b candidate) int { return cmp.Compare(a.Ref, b.Ref) })
		for _, c := range one.candidates {
			switch entry := content.Addons[c.addon]; {
			case !held(c.Ref), c.FollowsRKE2 && released(c.Ref):
			case c.addon == "":
				content.Images = append(content.Images, c.Image)
			default:
				entry.Images = append(entry.Images, c.Image)
				if !c.Named && !c.FollowsRKE2 {
					entry.Basis = s.Bundle.Charts[c.addon].Basis
				}
				content.Addons[c.addon] = entry
			}
		}
		contents[i] = content
	}
	slices.SortFunc(contents, func(a, b site.Site) int { return cmp.Compare(a.Name, b.Name) })
	return contents
}
