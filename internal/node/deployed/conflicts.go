package deployed

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
)

var conflictWith = regexp.MustCompile(`conflicts? with "([^"]+)"`)

// dropConflicts does what forceConflicts would, for the releases of RKE2 that have Helm 4 but not that
// setting. The API server refuses Helm a field that another manager, such as `kubectl patch`, has changed.
// Once that manager's entry is gone from the object, nobody owns the field.
func (r *release) dropConflicts(ctx context.Context) error {
	last := r.last()
	if last == nil || !last.failed() {
		return nil
	}
	var managers []string
	for _, match := range conflictWith.FindAllStringSubmatch(last.Info.Description, -1) {
		managers = append(managers, match[1])
	}
	if len(managers) == 0 {
		return nil
	}
	for _, o := range last.objects() {
		// Helm names each object as "namespace/name group/version, Kind=kind".
		if !strings.Contains(last.Info.Description, "/"+o.Name()+" "+kindOf(o)+":") {
			continue
		}
		if err := r.view.dropManagers(ctx, o, r.chart.namespace(), managers); err != nil {
			return err
		}
	}
	return nil
}

func (v *View) dropManagers(ctx context.Context, o kube.Object, namespace string, managers []string) error {
	object, namespace := o.Kind()+"."+versionOf(o)+"."+o.Group()+"/"+o.Name(), cmp.Or(o.Namespace(), namespace)
	var live struct {
		Metadata struct {
			ResourceVersion string
			ManagedFields   []kube.Fields
		}
	}
	if err := v.kubectl.Get(ctx, &live, object, "--namespace", namespace, "--show-managed-fields", "--output", "json"); err != nil {
		return err
	}
	kept := slices.DeleteFunc(live.Metadata.ManagedFields, func(entry kube.Fields) bool {
		manager, _ := entry["manager"].(string)
		return slices.Contains(managers, manager) && entry["subresource"] != "status"
	})
	if len(kept) == 0 {
		// The API server takes an empty list to mean no change, and one empty entry to mean none.
		kept = []kube.Fields{{}}
	}
	return v.patch(ctx, object, namespace, kube.Fields{"metadata": kube.Fields{"resourceVersion": live.Metadata.ResourceVersion, "managedFields": kept}})
}
