package deployed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Label is a Pod Security level that an earlier bundle gave a namespace.
type Label struct {
	// Manifest is the name of the file that set it, without its extension.
	Manifest string
	// For lists the add-ons that asked for it.
	For []string
}

func (l Label) namespace() string { return strings.TrimPrefix(l.Manifest, rke2.LabelManifestPrefix) }

// levelIn returns the level that objects give the namespace, or "".
func (l Label) levelIn(objects []kube.Object) (level string) {
	for _, o := range objects {
		if o.Group() == "" && o.Kind() == "Namespace" && o.Name() == l.namespace() {
			level = cmp.Or(o.Text("metadata", "labels", rke2.EnforceLabel), level)
		}
	}
	return level
}

// Unlabel leaves the namespace with the level that the add-ons' own objects give it, or with none. It does nothing and
// returns false if it is too early for that.
func (v *View) Unlabel(ctx context.Context, l Label, addons []Addon) (done bool, _ error) {
	level, settled := v.ownLevel(ctx, l, addons)
	if !settled || v.err != nil {
		return false, v.err
	}
	// A null removes the key.
	labels := kube.Fields{rke2.EnforceLabel: nil}
	if level != "" {
		labels[rke2.EnforceLabel] = level
	}
	// RKE2 skips a file that matches its record, and so would not set the label again if a rollback brought the file back.
	err := v.patchIfExists(ctx, "addons.k3s.cattle.io/"+l.Manifest, kube.Fields{"spec": kube.Fields{"checksum": ""}})
	if err == nil {
		err = v.patchIfExists(ctx, "namespaces/"+l.namespace(), kube.Fields{"metadata": kube.Fields{
			"labels": labels, "annotations": kube.Fields{rke2.LabelledForAnnotation: nil},
		}})
	}
	if err != nil {
		return false, fmt.Errorf("cannot take back the Pod Security level of the namespace %s: %w", l.namespace(), err)
	}
	return true, nil
}

// ownLevel returns the level that the add-ons' manifests and releases give the namespace. It is not settled while Helm
// may yet change that level, or has yet to run the delete hooks of an add-on that the label was for.
func (v *View) ownLevel(ctx context.Context, l Label, addons []Addon) (level string, settled bool) {
	for _, a := range addons {
		if len(a.Objects) == 0 && slices.Contains(l.For, a.Name) && v.removalFault(ctx, a.Name) != (Fault{}) {
			return "", false
		}
		level = cmp.Or(l.levelIn(a.Objects), level)
		for _, chart := range v.liveCharts(ctx, a) {
			r := v.release(ctx, chart)
			if r.last() == nil || l.levelIn(r.last().objects()) == "" {
				continue
			}
			if !slices.ContainsFunc(a.Charts(), chart.is) || r.shortfall(ctx) != "" {
				return "", false
			}
			level = l.levelIn(r.last().objects())
		}
	}
	return level, true
}

func (v *View) patchIfExists(ctx context.Context, object string, change kube.Fields) error {
	if err := v.patch(ctx, object, systemNamespace, change); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
