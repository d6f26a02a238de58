package deployed

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/bundler/bundler/internal/rke2"
)

// Protect labels the CRDs and namespaces in the add-ons' files so that RKE2 never deletes them. It deletes
// an object that leaves its file, even for another file, and each of these takes other objects along.
func (v *View) Protect(ctx context.Context, addons []Addon) error {
	var names []string
	for _, a := range addons {
		for _, o := range a.Objects {
			kind := o.Group() + "/" + o.Kind()
			if (kind == "/Namespace" || kind == "apiextensions.k8s.io/CustomResourceDefinition") && o.Text("metadata", "labels", rke2.PruneLabel) == "" {
				names = append(names, o.Kind()+"/"+o.Name())
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	// kubectl goes on past an object that does not exist yet.
	_, err := v.kubectl.Run(ctx, nil, slices.Concat([]string{"label", "--overwrite"}, names, []string{rke2.PruneLabel + "=false"})...)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot protect the add-ons' CRDs and namespaces from deletion: %w", err)
	}
	return nil
}
