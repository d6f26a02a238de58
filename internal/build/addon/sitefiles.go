package addon

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// checkLabels refuses a site that needs other Pod Security labels than the bundle gives every site.
func (f *Fleet) checkLabels(s *Site) error {
	if !slices.ContainsFunc(s.Addons, Addon.hooksDecideLabel) {
		return nil
	}
	labels, err := labelsFrom(s.Addons, s.Rendered)
	if err != nil {
		return err
	}
	for _, a := range s.Addons {
		if a.hooksDecideLabel() && labels[a.Namespace].Level != "" && labels[a.Namespace].Level != f.labels[a.Namespace].Level {
			return Blame(a.Addon, fmt.Errorf("the site's values change its delete hooks, which decide whether the namespace %s is labelled; "+
				"one bundle serves every site, so move those values to the profile", a.Namespace))
		}
	}
	return nil
}

// checkSecretNamespaces refuses a site whose charts create the namespace of a declared Secret where the profile's do
// not, or the reverse, if the bundle's file for that namespace would then have to differ.
func (f *Fleet) checkSecretNamespaces(ctx context.Context, s *Site) error {
	i := slices.IndexFunc(f.prof.Secrets, func(secret profile.Secret) bool {
		if secret.Key == nil {
			return false
		}
		release, needed := adopter(f.addons, f.Alone, secret.Key.Namespace)
		siteRelease, siteNeeded := adopter(s.Addons, s.Rendered, secret.Key.Namespace)
		return release != siteRelease || needed != siteNeeded
	})
	if i < 0 {
		return nil
	}
	made, err := namespaceFiles(f.addons, f.labels)
	shared, sharedErr := secretNamespaceFiles(ctx, f.prof, f.version, f.addons, f.labels, made)
	own, ownErr := secretNamespaceFiles(ctx, s.Profile, f.version, s.Addons, f.labels, made)
	if err := cmp.Or(err, sharedErr, ownErr); err != nil || reflect.DeepEqual(shared, own) {
		return err
	}
	secret := f.prof.Secrets[i]
	return secret.At.Errorf("the site's values decide whether a chart creates %s, the namespace of the secret %s; one bundle serves every site, "+
		"so move those values to the profile, with placeholders for any that the chart needs to render", secret.Key.Namespace, secret.Name)
}

// NetworkFile returns the file that configures the network provider, or nil if the profile needs none.
func NetworkFile(prof *profile.Profile, version rke2.Version, addons []Addon) (*File, error) {
	files, err := networkFile(prof, version, addons)
	if len(files) == 0 {
		return nil, err
	}
	return &files[0], err
}
