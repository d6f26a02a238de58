// Package deployed compares the add-ons in a server's manifests with what the cluster runs, and
// mends the Helm releases that RKE2's controller would leave broken. It reaches the cluster through
// RKE2's own kubectl, and reads Helm's records without Helm.
package deployed

import (
	"context"
	"fmt"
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

const (
	addonsPath = "/apis/k3s.cattle.io/v1/namespaces/" + systemNamespace + "/addons"
	// kindsAnnotation lists the kinds among which RKE2 looks for objects that have left the file.
	kindsAnnotation = "addon.k3s.cattle.io/gvks"
)

// addonRecord is RKE2's record of one file. RKE2 changes it only once all of the file has been applied.
type addonRecord struct {
	Metadata meta
	Spec     struct{ Checksum string }
}

func (v *View) addonRecord(ctx context.Context, name string) *addonRecord {
	return first(list[addonRecord](ctx, v, addonsPath), func(o addonRecord) bool { return o.Metadata.Name == name })
}

// Supersede prepares for a file that RKE2 may have applied in part to be replaced by one with the checksum next.
// Left as it is, RKE2 would skip a file that it has on record, and overlook the kinds that only the failed one had.
func (v *View) Supersede(ctx context.Context, a Addon, next string) error {
	record := v.addonRecord(ctx, a.Name)
	if record == nil || a.Checksum == "" || a.Checksum == record.Spec.Checksum || a.Checksum == next {
		return nil
	}
	kinds := strings.FieldsFunc(record.Metadata.Annotations[kindsAnnotation], func(r rune) bool { return r == ';' })
	for _, o := range a.Objects {
		kinds = append(kinds, kindOf(o))
	}
	slices.Sort(kinds)
	change := kube.Fields{"metadata": kube.Fields{"annotations": kube.Fields{kindsAnnotation: strings.Join(slices.Compact(kinds), ";")}}}
	if record.Spec.Checksum == next {
		change["spec"] = kube.Fields{"checksum": ""}
	}
	if err := v.patch(ctx, "addons.k3s.cattle.io/"+a.Name, systemNamespace, change); err != nil {
		return fmt.Errorf("cannot have RKE2 apply %s afresh: %w", a.Name, err)
	}
	return nil
}

// kindOf spells an object's group, version and kind as Kubernetes' own programs do.
func kindOf(o kube.Object) string { return o.Group() + "/" + versionOf(o) + ", Kind=" + o.Kind() }

func versionOf(o kube.Object) string { return strings.TrimPrefix(o.APIVersion(), o.Group()+"/") }
