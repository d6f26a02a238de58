package addon

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// File is one file of a server's manifests folder.
type File struct {
	// Name stays the same from one version to the next, since RKE2 tracks a file's objects by it.
	Name string
	// Source says in messages where the file comes from.
	Source string
	// Parts are its content, in pieces that change at different times.
	Parts [][]byte
}

// Files returns the manifests that install the add-ons and tune the network provider.
func Files(prof *profile.Profile, version rke2.Version, addons []Addon) ([]File, error) {
	apis := clusterAPIs(prof, version)
	for _, a := range addons {
		if !a.Absent {
			apis = apis.With(a.objects)
		}
	}
	files, err := namespaceFiles(addons)
	crds, crdErr := crdFiles(addons, apis)
	files = append(files, crds...)
	errs := []error{err, crdErr}
	for _, a := range addons {
		parts, err := a.content(version, apis)
		files, errs = append(files, File{a.Name + ".yaml", "the add-on " + a.Name, parts}), append(errs, Blame(a.Addon, err))
	}
	network, err := networkFile(prof, version, addons)
	return append(files, network...), errors.Join(append(errs, err)...)
}

func (a Addon) content(version rke2.Version, apis kube.APIs) ([][]byte, error) {
	if a.Absent {
		return [][]byte{[]byte(rke2.AbsentManifest)}, nil
	}
	if a.chart == nil {
		data, err := manifest.Plain(a.objects, a.Namespace, apis)
		return [][]byte{data}, err
	}
	archive, err := a.delivered().Inline()
	if err != nil {
		return nil, err
	}
	head, body, err := manifest.HelmChart(a.Addon, version, archive)
	return [][]byte{head, body}, err
}

// namespaceFiles creates the namespaces of plain manifests. Each has a file to
// itself: RKE2 deletes an object that leaves a file, but not the objects of a
// file that goes, so no later change to the add-ons can take a namespace away.
func namespaceFiles(addons []Addon) ([]File, error) {
	// For each namespace, this says whether an add-on that stays needs it.
	needed := map[string]bool{}
	for _, a := range addons {
		if a.Manifests != nil && a.Namespace != "" {
			needed[a.Namespace] = needed[a.Namespace] || !a.Absent
		}
	}
	for _, a := range addons {
		for _, object := range a.objects {
			if object.Kind() == "Namespace" && (!a.Absent || !needed[object.Name()]) {
				delete(needed, object.Name())
			}
		}
	}
	var files []File
	for _, name := range slices.Sorted(maps.Keys(needed)) {
		data, err := manifest.Namespace(name)
		if err != nil {
			return nil, err
		}
		if data != nil {
			files = append(files, File{"bundler-namespace-" + name + ".yaml", "the namespace " + name, [][]byte{data}})
		}
	}
	return files, nil
}

// networkFile is written only if the profile tunes the provider, so that a
// HelmChartConfig which a cluster already has is not replaced by an empty one.
func networkFile(prof *profile.Profile, version rke2.Version, addons []Addon) ([]File, error) {
	values, err := manifest.NetworkValues(prof.Network)
	if err != nil || len(values) == 0 && prof.Network.FailurePolicy == "" {
		return nil, err
	}
	for _, a := range addons {
		if i := slices.IndexFunc(a.objects, func(o kube.Object) bool { return isChartConfig(o) && o.Name() == prof.Network.Provider.Chart() }); i >= 0 && !a.Absent {
			return nil, Blame(a.Addon, fmt.Errorf("%s and the network section both tune a chart that can have only one; move its values to network.values", a.objects[i]))
		}
	}
	network := prof.Network
	if version.RetriesCharts() {
		// This repeats the policy of RKE2's own charts. The cluster would fill in reinstall, which would win over it.
		network.FailurePolicy = cmp.Or(network.FailurePolicy, string(rke2.Retry))
	}
	name, data, err := manifest.NetworkConfig(network)
	return []File{{name, "the network section", [][]byte{data}}}, err
}
