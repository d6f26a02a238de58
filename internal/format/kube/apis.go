package kube

import (
	"maps"
	"slices"
	"strings"
)

// APIs is the set of kinds that a cluster serves. The zero value is empty.
type APIs struct {
	// clusterWide says whether each "group/version/Kind" is cluster-scoped. A key "group/version" stands for all kinds.
	clusterWide map[string]bool
}

// With returns a copy that includes the kinds defined by the CRDs and APIServices among objects.
func (a APIs) With(objects []Object) APIs {
	a = a.WithNames() // copies the map
	for _, object := range objects {
		group := object.Text("spec", "group")
		switch object.Group() + "/" + object.Kind() {
		case "apiextensions.k8s.io/CustomResourceDefinition":
			versions, _ := object.Get("spec", "versions").([]any)
			for _, item := range versions {
				if version, _ := item.(Fields); version["served"] == true {
					name, _ := version["name"].(string)
					a.clusterWide[group+"/"+name+"/"+object.Text("spec", "names", "kind")] = object.Text("spec", "scope") == "Cluster"
				}
			}
		case "apiregistration.k8s.io/APIService":
			a.clusterWide[group+"/"+object.Text("spec", "version")] = false
		}
	}
	return a
}

// WithNames returns a copy that includes each "group/version/Kind", or every kind of a "group/version".
func (a APIs) WithNames(names ...string) APIs {
	clusterWide := map[string]bool{}
	for _, name := range names {
		clusterWide[name] = false
	}
	maps.Copy(clusterWide, a.clusterWide)
	return APIs{clusterWide}
}

// Serves reports whether the cluster accepts objects of this type.
func (a APIs) Serves(apiVersion, kind string) bool {
	_, one := a.clusterWide[apiVersion+"/"+kind]
	_, every := a.clusterWide[apiVersion]
	return one || every
}

// Namespaced reports whether objects of this type are namespaced. Unknown types are assumed to be.
func (a APIs) Namespaced(apiVersion, kind string) bool { return !a.clusterWide[apiVersion+"/"+kind] }

// Names lists every group/version and group/version/Kind, sorted, as Helm's Capabilities.APIVersions does.
func (a APIs) Names() []string {
	var names []string
	for name := range a.clusterWide {
		names = append(names, name)
		// A kind starts with a capital, and a version does not.
		if slash := strings.LastIndex(name, "/"); slash > 0 && name[slash:] != strings.ToLower(name[slash:]) {
			names = append(names, name[:slash])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
