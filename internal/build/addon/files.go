package addon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/build/addon/podsecurity"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// File is one file in a server's manifests directory.
type File struct {
	// Name stays the same from one version to the next, since RKE2 tracks a file's objects by it.
	Name string
	// Source names the file's origin in messages.
	Source string
	// Parts is the content, split so that pieces which change independently are separate layers.
	Parts [][]byte
}

// Files returns the manifests that install the add-ons and configure the network provider.
func Files(ctx context.Context, prof *profile.Profile, version rke2.Version, addons []Addon) ([]File, error) {
	apis := clusterAPIs(prof, version)
	for _, a := range addons {
		if !a.Absent {
			apis = apis.With(a.objects)
		}
	}
	labels, err := labelsOf(ctx, prof, version, addons)
	if err != nil {
		return nil, err
	}
	addons = withLabels(addons, labels)
	files, err := namespaceFiles(addons, labels)
	crds, crdErr := crdFiles(addons, apis)
	labelling, labelErr := labelFiles(addons, labels)
	forSecrets, secretErr := secretNamespaceFiles(ctx, prof, version, addons, labels, files)
	files = slices.Concat(labelling, files, forSecrets, crds)
	errs := []error{err, crdErr, labelErr, secretErr}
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

// namespaceFiles returns one file for each namespace of plain manifests. RKE2 deletes an object that is removed from a
// file, but not the objects of a removed file, so no later change to the add-ons can delete the namespace.
func namespaceFiles(addons []Addon, labels podsecurity.Labels) ([]File, error) {
	// The value is false if only absent add-ons use the namespace.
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
		if label, labelled := labels[name]; labelled && data != nil {
			data, err = labelManifest(addons, name, label)
		}
		if err != nil {
			return nil, err
		}
		if data != nil {
			files = append(files, namespaceFile(name, data))
		}
	}
	return files, nil
}

// networkFile returns nothing if the profile sets no values, so that a cluster keeps its own HelmChartConfig.
func networkFile(prof *profile.Profile, version rke2.Version, addons []Addon) ([]File, error) {
	values, err := manifest.NetworkValues(prof.Network)
	if err != nil || len(values) == 0 && prof.Network.FailurePolicy == "" {
		return nil, err
	}
	for _, a := range addons {
		if i := slices.IndexFunc(a.objects, func(o kube.Object) bool { return isChartConfig(o) && o.Name() == prof.Network.Provider.Chart() }); i >= 0 && !a.Absent {
			return nil, Blame(a.Addon, fmt.Errorf("%s and the network section both tune a chart that can have only one HelmChartConfig; move its values to network.values", a.objects[i]))
		}
	}
	network := prof.Network
	network.FailurePolicy = NetworkPolicy(network, version)
	name, data, err := manifest.NetworkConfig(network)
	return []File{{name, "the network section", [][]byte{data}}}, err
}

// NetworkPolicy returns the failure policy in the network provider's HelmChartConfig, or "".
func NetworkPolicy(network profile.Network, version rke2.Version) string {
	if version.RetriesCharts() {
		// Repeat the policy of RKE2's own charts, or the API server's default of reinstall would override it.
		return cmp.Or(network.FailurePolicy, string(rke2.Retry))
	}
	return network.FailurePolicy
}
