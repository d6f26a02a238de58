package site

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

const renew = "use the site file that was built with this bundle"

// Suits returns every reason why the site cannot be laid over a bundle. Of c, it reads only Name, Sites and Images.
func (s *Site) Suits(c bundle.Config) error {
	switch {
	case s.Profile != c.Name:
		return failure.Input.Errorf("the file of site %s is for the profile %s, not for %s; %s", s.Name, s.Profile, c.Name, renew)
	case c.Sites == nil:
		return failure.Input.Errorf("this bundle of %s was built without sites, so it cannot take the site %s; use a bundle whose profile lists the site", c.Name, s.Name)
	}
	var errs []error
	refuse := func(format string, args ...any) {
		errs = append(errs, failure.Input.Errorf("the file of site %s %s; %s", s.Name, fmt.Sprintf(format, args...), renew))
	}
	for _, section := range slices.Sorted(maps.Keys(s.Sections)) {
		if s.Sections[section] != c.Sites.Sections[section] {
			refuse("was built when the profile's %s was not what it is in this bundle", section)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Sites.Charts)) {
		chart, addon := c.Sites.Charts[name], s.Addons[name]
		if chart.NeedsValues && addon.Values == nil && !addon.WithoutValues {
			refuse("has no values for the add-on %s, which cannot do without", name)
		} else if lacks := addon.Lacks(chart); len(lacks) > 0 {
			refuse("does not set %s, which the add-on %s requires", strings.Join(lacks, ", "), name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Addons)) {
		addon := s.Addons[name]
		chart, listed := c.Sites.Charts[name]
		if !listed && addon.Values != nil {
			refuse("has values for the add-on %s, which is not one of this bundle's charts", name)
		}
		for _, image := range addon.Images {
			if !chart.Absent && !image.isAmong(c.Images, name, addon.Basis == chart.Basis) {
				refuse("needs the image %s for the add-on %s, and the bundle lacks it", image.Ref, name)
			}
		}
	}
	for _, image := range s.Images {
		if !image.isAmong(c.Images, "rke2", false) {
			refuse("needs the image %s for one of RKE2's own charts, and the bundle lacks it", image.Ref)
		}
	}
	return errors.Join(errs...)
}

// CheckAge refuses a file that is older than the one that a node has. history lists the digests of the site files that
// the node has had, in the order in which it first had each. It decides between two files of the same revision.
func (f *File) CheckAge(current Summary, history []store.Digest) error {
	const remedy = "to go back, use rollback, or pass --allow-older"
	seen := slices.Index(history, f.Digest)
	switch {
	case f.Revision < current.Revision:
		return failure.Input.Errorf("the file of site %s has revision %d, which is older than this node's %d; %s", f.Name, f.Revision, current.Revision, remedy)
	case f.Revision == current.Revision && seen >= 0 && seen < slices.Index(history, current.Digest):
		return failure.Input.Errorf("the file of site %s is older than the active one: this node had it before, and has already moved on from it; %s", f.Name, remedy)
	}
	return nil
}
