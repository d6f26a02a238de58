package deployed

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/bundler/bundler/internal/rke2"
)

// ProtectCRDs labels the CRDs in the add-ons' files so that RKE2 never deletes them. It deletes an object
// that leaves its file, even for another file, and a CRD takes every object of its kind along.
func (v *View) ProtectCRDs(ctx context.Context, addons []Addon) error {
	var names []string
	for _, a := range addons {
		for _, o := range a.Objects {
			if o.Kind() == "CustomResourceDefinition" && o.Text("metadata", "labels", rke2.PruneLabel) == "" {
				names = append(names, o.Name())
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	// kubectl goes on past a CRD that does not exist yet.
	_, err := v.kubectl.Run(ctx, nil, slices.Concat([]string{"label", "--overwrite", "customresourcedefinitions"}, names, []string{rke2.PruneLabel + "=false"})...)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot protect the add-ons' CRDs from deletion: %w", err)
	}
	return nil
}
