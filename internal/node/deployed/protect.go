package deployed

import (
	"context"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// AtRisk names, as Kind/name, the CRDs and namespaces that RKE2 would delete if a file went from one set of objects
// to the other. It deletes an object that leaves its file, even for another file, and each of these takes other objects along.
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

// resourcePolicy is the annotation by which Helm leaves in place an object that an upgrade drops.
const resourcePolicy = "helm.sh/resource-policy"

// ProtectRelease keeps the next upgrade of an add-on's chart from deleting the CRDs and namespaces among its templates.
// An uninstall goes by the release's own record, and still deletes them.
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
	// kubectl goes on past an object that is gone.
	if err := v.runIfExists(ctx, slices.Concat([]string{"annotate", "--overwrite"}, names, []string{resourcePolicy + "=keep"})...); err != nil {
		return fmt.Errorf("cannot protect the CRDs and namespaces of %s from deletion: %w", a.Name, err)
	}
	return nil
}

// Protect labels the objects that AtRisk has named, so that RKE2 never deletes them.
func (v *View) Protect(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := v.runIfExists(ctx, "label", "--overwrite", name, rke2.PruneLabel+"=false"); err != nil {
			return fmt.Errorf("cannot protect %s from deletion: %w", name, err)
		}
	}
	return nil
}
