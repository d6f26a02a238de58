// Package addon works out, offline, the manifests, objects and images that a profile's add-ons put into the cluster.
package addon

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/store"
)

// MaxDownload limits the size of a manifest that is downloaded from a URL.
const MaxDownload = 64 << 20

// Addon is an add-on with its content loaded: either a chart or plain objects.
type Addon struct {
	profile.Addon
	chart   *chart.Chart
	objects []kube.Object
	lifted  *lifted // nil unless the chart is too large
	// atSite means that the values are a site's, which has no say in whether the CRDs are lifted.
	atSite bool
}

// Content returns the add-on's chart, or else its objects.
func (a Addon) Content() (*chart.Chart, []kube.Object) { return a.chart, a.objects }

// Load reads each add-on from the store, or from the files that the profile names.
func Load(prof *profile.Profile, locked *lock.Lock, blobs *store.Store) ([]Addon, error) {
	addons := make([]Addon, len(prof.Addons))
	var errs []error
	for i, wanted := range prof.Addons {
		addons[i].Addon = wanted
		errs = append(errs, Blame(wanted, addons[i].load(locked, blobs)))
	}
	policies := policiesOf(prof, locked.RKE2.Version, addons)
	for i := range addons {
		addons[i].settleValues(locked.RKE2.Version)
		policies.complete(&addons[i])
	}
	return addons, errors.Join(errs...)
}

// Blame prefixes err with the add-on's name and position in the profile. It returns nil if err is nil.
func Blame(a profile.Addon, err error) error {
	if err == nil {
		return nil
	}
	return a.At.Errorf("add-on %s: %w", a.Name, failure.Input.Mark(err))
}

func (a *Addon) load(locked *lock.Lock, blobs *store.Store) (err error) {
	pinned := locked.Addon(a.Name)
	switch {
	case a.Chart != nil && pinned.Chart == nil:
		return errors.New("the lock does not pin its chart")
	case a.Chart != nil:
		a.chart, err = chart.Open(blobs, a.Chart, *pinned.Chart)
		if err == nil && pinned.LiftedCRDs {
			return a.liftAsLocked()
		}
		return err
	case a.LocalPath != nil:
		a.objects, err = manifest.LocalPath(a.Addon)
		for i := range a.objects {
			a.objects[i].Direct = true
		}
		return err
	}
	for _, source := range a.Manifests {
		objects, err := read(source, pinned, blobs)
		if err != nil {
			return err
		}
		for _, o := range objects {
			o.Direct = true
			a.objects = append(a.objects, o)
		}
	}
	if !a.Absent {
		a.objects, err = manifest.Combine(a.objects, a.Namespace, kube.Builtin(locked.RKE2.Version.Minor))
	}
	return err
}

func read(source profile.Manifest, pinned lock.Addon, blobs *store.Store) ([]kube.Object, error) {
	if source.Local != nil {
		return manifest.Read(*source.Local)
	}
	i := slices.IndexFunc(pinned.Manifests, func(input lock.Input) bool { return input.URL == source.URL })
	if i < 0 {
		return nil, fmt.Errorf("the lock does not pin %s", source.URL)
	}
	data, err := blobs.Read(pinned.Manifests[i].Digest, MaxDownload)
	if err != nil {
		return nil, err
	}
	objects, err := kube.Parse(source.URL, data)
	if err == nil && len(objects) == 0 {
		err = fmt.Errorf("%s holds no objects", source.URL)
	}
	return objects, err
}

// CheckLocal validates the network values and the local manifests, which needs no download.
func CheckLocal(prof *profile.Profile) error {
	_, err := manifest.NetworkValues(prof.Network)
	errs := []error{err}
	for _, wanted := range prof.Addons {
		for _, source := range wanted.Manifests {
			if source.Local != nil {
				_, err := manifest.Read(*source.Local)
				errs = append(errs, Blame(wanted, err))
			}
		}
	}
	return errors.Join(errs...)
}
