// Package deployed compares the add-ons in a server's manifests with what the cluster runs, and
// mends the Helm releases that RKE2's controller would leave broken. It reaches the cluster through
// RKE2's own kubectl, and reads Helm's records without Helm.
package deployed

import (
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
)

const helmGroup = "helm.cattle.io"

// Addon is one file of a server's manifests.
type Addon struct {
	Name string
	// Checksum is the file's SHA-256 in hex, which RKE2 records once it has applied the file.
	// It is empty for a file that RKE2 may rewrite first.
	Checksum string
	// Objects is empty for an add-on that is to be absent.
	Objects []kube.Object
	// Unreadable says why the file has given no objects.
	Unreadable error
}

// NameOf returns the name that RKE2 gives to a file of its manifests, or "" if it ignores the file.
func NameOf(file string) string {
	if !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(file))) {
		return ""
	}
	name, _, _ := strings.Cut(path.Base(file), ".")
	return name
}

// Charts returns the add-on's HelmChart resources.
func (a Addon) Charts() []kube.Object {
	return slices.DeleteFunc(slices.Clone(a.Objects), func(o kube.Object) bool { return o.Group() != helmGroup || o.Kind() != "HelmChart" })
}

// ChartVersion returns the name and version of the first chart that the add-on carries, or "".
func (a Addon) ChartVersion() string {
	for _, resource := range a.Charts() {
		if packed, err := unpack(resource.Text("spec", "chartContent")); err == nil {
			return packed.metadata.String()
		}
	}
	return ""
}
