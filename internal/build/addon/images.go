package addon

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// The sources of images, besides the add-ons.
const (
	SourceRKE2    = "rke2"
	SourceInclude = "include"
	SourceLists   = "images.lists"
	SourceFiles   = "files.manifests"
)

// Use records one place that asks for an image.
type Use struct {
	Ref     string `json:"ref"`
	Source  string `json:"source"`
	FoundAt string `json:"foundAt"`
	// Guessed is set where the cluster may not need the image, which is then bundled only if it exists.
	Guessed bool `json:"guessed,omitempty"`
	// Optional marks a guess that an operator derives for a part that nothing turns on.
	Optional bool `json:"optional,omitempty"`
	// Missing is set in a listing if the registry lacks an image that is not a guess, so that a build would fail.
	Missing bool `json:"missing,omitempty"`
	// Indirect is set for an image that was found in an add-on, but not as the image of a container.
	Indirect bool `json:"-"`
	// Sites says in words which sites use the image here, and SiteOnly that the profile alone does not.
	Sites    string `json:"-"`
	SiteOnly bool   `json:"-"`
	// Unused marks an image that only the profile alone names. It counts as a guess, because it may be a placeholder.
	Unused bool `json:"unused,omitempty"`
}

func (u Use) String() string {
	if u.Sites != "" {
		return u.Sites + ": " + u.Source + ": " + u.FoundAt
	}
	return u.Source + ": " + u.FoundAt
}

// Uses returns the places where the add-on asks for an image.
func (r Rendered) Uses() []Use { return uses(r.Name, "", r.Images) }

// ManifestUses returns the places where a manifest among the profile's files asks for an image. Text that RKE2 could not
// apply asks for none.
func ManifestUses(path string, text []byte) ([]Use, error) {
	objects, _ := kube.Parse(path, text)
	result, err := discover.Objects(objects)
	return uses(SourceFiles, path, result.Found), err
}

func uses(source, within string, found []discover.Found) []Use {
	all := make([]Use, len(found))
	for i, f := range found {
		at := strings.Join(strings.Fields(within+" "+f.Object+" "+f.Field), " ")
		all[i] = Use{Ref: f.Ref, Source: source, FoundAt: at, Guessed: f.Guessed, Optional: f.Optional, Indirect: f.Container == ""}
	}
	return all
}

func listed(list profile.ImageList) []Use {
	all := make([]Use, len(list.Entries))
	for i, entry := range list.Entries {
		all[i] = Use{Ref: withTag(entry.Ref), Source: SourceLists, FoundAt: fmt.Sprintf("%s:%d", cmp.Or(list.URL, list.Name), entry.Line)}
	}
	return all
}

// Selection is the images that a profile asks for beyond RKE2's archives.
type Selection struct {
	Wanted []Use
	// Excluded are the images that images.exclude matches. TestOnly are those that only test hooks use.
	Excluded, TestOnly []Use
	Warnings           []string
}

// Select collects the images of the add-ons, of tuned, of the lists and of rke2.config, and applies images.include and
// images.exclude.
func Select(prof *profile.Profile, addons []Rendered, tuned []Use) (Selection, error) {
	var s Selection
	found := slices.Clone(tuned)
	for _, a := range addons {
		found = append(found, a.Uses()...)
		s.TestOnly = append(s.TestOnly, uses(a.Name, "", a.Skipped)...)
	}
	for _, list := range prof.Images.Lists {
		found = append(found, listed(list)...)
	}
	for _, key := range rke2.ImageKeys() {
		if text := prof.RKE2.Config[key].Text(); text != "" {
			ref, err := tagged(text)
			if err != nil {
				return s, failure.Input.Errorf("%s: rke2.config.%s: %w", prof.Path, key, err)
			}
			found = append(found, Use{Ref: ref, Source: SourceRKE2, FoundAt: "rke2.config." + key})
		}
	}
	s.exclude(found, prof.Images.Exclude)
	for _, text := range prof.Images.Include {
		ref, err := tagged(text)
		if err != nil {
			return s, err
		}
		s.Wanted = append(s.Wanted, Use{Ref: ref, Source: SourceInclude, FoundAt: "images.include"})
	}

	wanted := map[string]bool{}
	for _, use := range s.Wanted {
		wanted[use.Ref] = true
	}
	isWanted := func(use Use) bool { return wanted[use.Ref] }
	s.Wanted, s.Excluded, s.TestOnly = Sorted(s.Wanted), Sorted(slices.DeleteFunc(s.Excluded, isWanted)), Sorted(slices.DeleteFunc(s.TestOnly, isWanted))
	return s, nil
}

func (s *Selection) exclude(found []Use, patterns []string) {
	canonical := map[string]string{}
	for _, use := range found {
		canonical[use.Ref] = imageref.CanonicalName(use.Ref)
	}
	for _, pattern := range patterns {
		matcher := imageref.NewPattern(pattern)
		matches := func(use Use) bool { return matcher.Matches(use.Ref, canonical[use.Ref]) }
		if !slices.ContainsFunc(found, matches) && !slices.ContainsFunc(s.Excluded, matches) {
			s.Warnings = append(s.Warnings, fmt.Sprintf("images.exclude: %s matches no image of an add-on or a list", pattern))
		}
		found = slices.DeleteFunc(found, func(use Use) bool {
			if matches(use) {
				s.Excluded = append(s.Excluded, use)
			}
			return matches(use)
		})
	}
	s.Wanted = found
}

// Sorted sorts uses by image, with guesses last, and removes duplicates.
func Sorted(all []Use) []Use {
	doubt := map[bool]int{true: 1}
	slices.SortFunc(all, func(a, b Use) int {
		return cmp.Or(cmp.Compare(a.Ref, b.Ref), cmp.Compare(doubt[a.Guessed], doubt[b.Guessed]), cmp.Compare(a.Source, b.Source), cmp.Compare(a.FoundAt, b.FoundAt))
	})
	return slices.Compact(all)
}

func tagged(text string) (string, error) {
	ref, err := imageref.Parse(text)
	return withTag(ref), err
}

func withTag(ref imageref.Reference) string {
	if ref.Tag == "" && ref.Digest == "" {
		ref.Tag = oci.DefaultTag
	}
	return ref.String()
}
