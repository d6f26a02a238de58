package deployed

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
)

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
