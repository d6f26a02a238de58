package deployed

import (
	"context"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// AtRisk returns, as Kind/name, the CRDs and namespaces that RKE2 would delete, with all that they hold, if a file's
// objects changed from before to after. RKE2 deletes an object that leaves its file, even if it moves to another.
func AtRisk(before, after []kube.Object) (names []string) {
	staying := map[string]bool{}
	for _, o := range after {
		staying[identity(o, "")] = true
	}
	for _, o := range before {
		if holdsOthers(o) && !staying[identity(o, "")] && o.Text("metadata", "labels", rke2.PruneLabel) == "" {
			names = append(names, o.String())
		}
	}
	return names
}

func holdsOthers(o kube.Object) bool {
	kind := o.Group() + "/" + o.Kind()
	return kind == "/Namespace" || kind == "apiextensions.k8s.io/CustomResourceDefinition"
}

// resourcePolicy is the annotation that stops Helm from deleting an object that an upgrade removes from the chart.
const resourcePolicy = "helm.sh/resource-policy"

// ProtectRelease stops the next upgrade of an add-on's chart from deleting the CRDs and namespaces in its templates. An
// uninstall still deletes them, because it reads the annotation from the release record, not from the cluster.
func (v *View) ProtectRelease(ctx context.Context, a Addon) error {
	var names []string
	for _, chart := range v.liveCharts(ctx, a) {
		deployed := v.release(ctx, chart).lastDeployed()
		if deployed == nil {
			continue
		}
		for _, o := range deployed.objects() {
			if holdsOthers(o) && o.Text("metadata", "annotations", resourcePolicy) == "" {
				names = append(names, o.String())
			}
		}
	}
	if names == nil {
		return nil
	}
	// kubectl annotates the other objects even if one does not exist.
	if err := v.runIfExists(ctx, slices.Concat([]string{"annotate", "--overwrite"}, names, []string{resourcePolicy + "=keep"})...); err != nil {
		return fmt.Errorf("cannot protect the CRDs and namespaces of %s from deletion: %w", a.Name, err)
	}
	return nil
}

// Protect labels the objects that AtRisk returned, so that RKE2 never deletes them.
func (v *View) Protect(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := v.runIfExists(ctx, "label", "--overwrite", name, rke2.PruneLabel+"=false"); err != nil {
			return fmt.Errorf("cannot protect %s from deletion: %w", name, err)
		}
	}
	return nil
}
