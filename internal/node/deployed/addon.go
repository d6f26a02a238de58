// Package deployed compares the add-ons in a server's manifests directory with what the cluster runs, and repairs the
// Helm releases that RKE2 would leave broken. It uses RKE2's kubectl, and reads Helm's release records without Helm.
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

// Addon is one file in a server's manifests directory.
type Addon struct {
	Name string
	// Checksum is the file's SHA-256 in hex, which RKE2 records once it has applied the file.
	// It is empty for a file that RKE2 may rewrite first.
	Checksum string
	// Objects is empty for an add-on that is to be absent.
	Objects []kube.Object
	// Supplied means that the objects are the Secrets that a site has supplied.
	Supplied bool
	// Unreadable is the error from reading or parsing the file.
	Unreadable error
}

// NameOf returns the add-on name that RKE2 derives from a manifest's file name, or "" if RKE2 ignores the file.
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
	// kindsAnnotation lists the kinds that RKE2 searches when it prunes the objects that were removed from a file.
	kindsAnnotation = "addon.k3s.cattle.io/gvks"
)

// addonRecord is RKE2's Addon resource for a file. RKE2 updates it only after it has applied the whole file.
type addonRecord struct {
	Metadata meta
	Spec     struct{ Checksum string }
}

func (v *View) addonRecord(ctx context.Context, name string) *addonRecord {
	return first(list[addonRecord](ctx, v, addonsPath), func(o addonRecord) bool { return o.Metadata.Name == name })
}

// Supersede prepares RKE2 to replace a file that it may have partly applied with one whose checksum is next. Otherwise
// RKE2 would skip next if it was the last to succeed, and would not prune the kinds that only the failed file had.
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
		return fmt.Errorf("cannot make RKE2 apply %s again: %w", a.Name, err)
	}
	return nil
}

// kindOf formats an object's group, version and kind as Kubernetes prints a GroupVersionKind.
func kindOf(o kube.Object) string { return o.Group() + "/" + versionOf(o) + ", Kind=" + o.Kind() }

func versionOf(o kube.Object) string { return strings.TrimPrefix(o.APIVersion(), o.Group()+"/") }
