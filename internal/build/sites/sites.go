// Package sites checks and renders each of a profile's sites, and works out what its site file holds.
package sites

import (
	"cmp"
	"context"
	"errors"

	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/build/compose"
	"github.com/bundler/bundler/internal/build/secret"
	"github.com/bundler/bundler/internal/spec/profile"
)

// Warnf reports a warning.
type Warnf func(format string, args ...any)

// Index is what reading a profile's sites has found.
type Index struct {
	Names []string
	// Reads lists the host paths of the sites and of the files that they name.
	Reads []string
}

// Check reads every site, and runs the checks that need no download. Its error covers all the sites that fail.
func Check(ctx context.Context, prof *profile.Profile, warnf Warnf) (Index, error) {
	var index Index
	var errs, warnings notes
	for s, err := range prof.Sites() {
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			errs.addUnreadable(err)
			continue
		}
		index.Names, index.Reads = append(index.Names, s.Name), append(index.Reads, s.Reads...)
		for _, warning := range s.Warnings {
			warnings.addText(whoIs(s), warning.String())
		}
		errs.add(whoIs(s), checkLocal(s))
	}
	warnings.warn(warnf)
	return index, cmp.Or(ctx.Err(), errs.err())
}

func checkLocal(s *profile.Site) error {
	// Secrets come first, because another error may quote a value.
	if err := secret.LocalSite(s); err != nil {
		return err
	}
	_, err := manifest.NetworkValues(s.Profile.Network)
	return errors.Join(err, compose.Check(onlyTemplates(s.Profile)))
}

// onlyTemplates leaves out the files that are the same at every site, which were checked with the profile.
func onlyTemplates(prof *profile.Profile) *profile.Profile {
	slim := *prof
	slim.Files = nil
	for _, file := range prof.Files {
		if file.Template {
			slim.Files = append(slim.Files, file)
		}
	}
	return &slim
}
