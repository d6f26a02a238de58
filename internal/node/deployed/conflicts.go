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

// dropConflicts imitates forceConflicts, for the RKE2 releases that have Helm 4 but lack that setting. The API server
// does not let Helm set a field that another manager, such as `kubectl patch`, has changed. Removing that manager's
// entry from managedFields leaves the field without an owner.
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
		// To the API server an empty list means "no change". One empty entry clears managedFields.
		kept = []kube.Fields{{}}
	}
	return v.patch(ctx, object, namespace, kube.Fields{"metadata": kube.Fields{"resourceVersion": live.Metadata.ResourceVersion, "managedFields": kept}})
}
