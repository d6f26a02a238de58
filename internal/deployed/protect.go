package deployed

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/bundler/bundler/internal/kube"
	"github.com/bundler/bundler/internal/rke2"
)

// AtRisk names, as Kind/name, the CRDs and namespaces that RKE2 would delete if a file went from one set of objects
// to the other. It deletes an object that leaves its file, even for another file, and each of these takes other objects along.
func AtRisk(before, after []kube.Object) (names []string) {
	staying := map[string]bool{}
	for _, o := range after {
		staying[identity(o, "")] = true
	}
	for _, o := range before {
		kind := o.Group() + "/" + o.Kind()
		holdsOthers := kind == "/Namespace" || kind == "apiextensions.k8s.io/CustomResourceDefinition"
		if holdsOthers && !staying[identity(o, "")] && o.Text("metadata", "labels", rke2.PruneLabel) == "" {
			names = append(names, o.String())
		}
	}
	return names
}

// Protect labels the objects that AtRisk has named, so that RKE2 never deletes them.
func (v *View) Protect(ctx context.Context, names []string) error {
	for _, name := range names {
		_, err := v.kubectl.Run(ctx, nil, "label", "--overwrite", name, rke2.PruneLabel+"=false")
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("cannot protect %s from deletion: %w", name, err)
		}
	}
	return nil
}
