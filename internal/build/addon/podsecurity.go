package addon

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/build/addon/podsecurity"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// checkPodSecurity returns findings for the pods that the cluster's API server would refuse.
func checkPodSecurity(prof *profile.Profile, version rke2.Version, rendered []Rendered) []profile.Finding {
	return podsecurity.Check(prof, version, forPodSecurity(prof, rendered))
}

func forPodSecurity(prof *profile.Profile, rendered []Rendered) []podsecurity.Addon {
	addons := make([]podsecurity.Addon, len(rendered))
	for i, r := range rendered {
		addons[i] = r.forPodSecurity(prof.Addons[i])
	}
	return addons
}

func (r Rendered) forPodSecurity(a profile.Addon) podsecurity.Addon {
	if a.Absent {
		return podsecurity.Addon{Addon: a, Objects: podObjects(r.deleteHooks)}
	}
	return podsecurity.Addon{Addon: a, Objects: podObjects(r.Placed)}
}

func podObjects(placed []Placed) []podsecurity.Object {
	objects := make([]podsecurity.Object, len(placed))
	for i, o := range placed {
		objects[i] = podsecurity.Object(o)
	}
	return objects
}

func (a Addon) hooksDecideLabel() bool { return a.Absent && a.chart != nil && a.PodSecurity != "" }

// labelsOf returns the levels that the add-ons' podSecurity gives to namespaces.
func labelsOf(ctx context.Context, prof *profile.Profile, version rke2.Version, addons []Addon) (podsecurity.Labels, error) {
	// Only rendering shows whether an absent chart has delete hooks, and so still needs its label.
	rendered := make([]Rendered, len(addons))
	if slices.ContainsFunc(addons, Addon.hooksDecideLabel) {
		// A chart that needs a site's values fails here. Any other failure has stopped the build before.
		own := slices.Clone(addons)
		var err error
		if rendered, _, err = newCluster(ctx, prof, version, own, nil).render(ctx, own); err != nil {
			return nil, err
		}
	}
	return labelsFrom(addons, rendered)
}

func labelsFrom(addons []Addon, rendered []Rendered) (podsecurity.Labels, error) {
	all := make([]podsecurity.Addon, len(addons))
	for i, a := range addons {
		all[i] = podsecurity.Addon{Addon: a.Addon, Objects: podObjects(place(a.objects, a.Namespace))}
		if a.Absent {
			all[i] = rendered[i].forPodSecurity(a.Addon)
		}
	}
	return podsecurity.LabelsOf(all)
}

// withLabels returns the add-ons with the labels written into the Namespaces of their manifests. RKE2 removes from an
// object whatever the last file to apply it had and the next one lacks, so every copy of a Namespace needs its label.
func withLabels(addons []Addon, labels podsecurity.Labels) []Addon {
	addons = slices.Clone(addons)
	for i := range addons {
		objects := slices.Clone(addons[i].objects)
		for j, o := range objects {
			objects[j] = withLabel(o, labels)
		}
		addons[i].objects = objects
	}
	return addons
}

// withLabel returns an object as it is delivered: a Namespace of a manifest has the level that podSecurity gives it.
func withLabel(o kube.Object, labels podsecurity.Labels) kube.Object {
	if label, labelled := labels[o.Name()]; labelled && isNamespace(o) && o.Direct {
		return manifest.WithLevel(o, label.Level, label.For)
	}
	return o
}

// labelFiles returns one file for each labelled namespace, which RKE2 applies before the add-ons that use it.
func labelFiles(addons []Addon, labels podsecurity.Labels) ([]File, error) {
	var files []File
	for _, a := range addons {
		if strings.HasPrefix(a.Name, rke2.LabelManifestPrefix) {
			return nil, Blame(a.Addon, fmt.Errorf("bundler gives names that start with %s to its own files; choose another", rke2.LabelManifestPrefix))
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(labels)) {
		name, label := rke2.LabelManifestPrefix+namespace+".yaml", labels[namespace]
		for _, a := range addons {
			if (a.Namespace == namespace || slices.Contains(label.For, a.Name)) && a.Name+".yaml" < name {
				return nil, Blame(a.Addon, fmt.Errorf("its namespace is labelled by %s, which must sort before %s.yaml; give this add-on a name that starts with a letter", name, a.Name))
			}
		}
		data, err := labelManifest(addons, namespace, label)
		if err != nil {
			return nil, err
		}
		files = append(files, File{name, "the Pod Security level of the namespace " + namespace, [][]byte{data}})
	}
	return files, nil
}

// labelManifest returns the labelled Namespace. If an add-on's manifests have it, this is a copy of theirs, so that
// neither file removes the other's labels and annotations.
func labelManifest(addons []Addon, name string, label podsecurity.Label) ([]byte, error) {
	namespace := manifest.AdoptableNamespace(name, label.Release)
	for _, a := range addons {
		i := slices.IndexFunc(a.objects, func(o kube.Object) bool { return isNamespace(o) && o.Name() == name })
		if i >= 0 && !a.Absent {
			namespace = a.objects[i]
			break
		}
	}
	return kube.Encode([]kube.Object{manifest.WithLevel(namespace, label.Level, label.For)})
}
