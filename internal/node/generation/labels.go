package generation

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/deployed"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// retiredLabelsDir holds a copy of each manifest that gave a namespace its Pod Security level and has left the bundle,
// until the keeper has taken the level back. RKE2 undoes nothing when a file disappears.
const retiredLabelsDir = "/var/lib/bundler/retired-labels"

func labelsNamespace(name string) bool { return strings.HasPrefix(name, rke2.LabelManifestPrefix) }

// retireLabels copies the labelling manifests that a switch is about to remove, and forgets those that it brings back.
// The switch cannot remove a label itself, since the cluster may not be up.
func (r *run) retireLabels(to *generation) error {
	for name := range r.state.Owned {
		var err error
		switch retired := path.Join(retiredLabelsDir, path.Base(name)); {
		case !labelsNamespace(addonAt(name)):
		case to.has(name):
			err = r.disk.Remove(retired)
		case r.disk.Has(name):
			err = r.disk.Copy(name, retired)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// RemoveLabels takes back the Pod Security levels that have left the bundle, and returns the namespaces' names.
func RemoveLabels(ctx context.Context, h *host.Host) (namespaces []string, _ error) {
	r, err := inspect(h)
	if err != nil || r.state.Current == nil || r.state.Switch != nil {
		return nil, err
	}
	entries, err := r.disk.List(retiredLabelsDir)
	errs := []error{err}
	for _, entry := range entries {
		name := deployed.NameOf(entry.Name())
		if _, active := r.state.Current.manifests()[name]; active || !labelsNamespace(name) {
			continue
		}
		removed, err := r.removeLabel(ctx, path.Join(retiredLabelsDir, entry.Name()))
		if removed {
			namespaces = append(namespaces, strings.TrimPrefix(name, rke2.LabelManifestPrefix))
		}
		errs = append(errs, err)
	}
	return namespaces, errors.Join(errs...)
}

func (r *run) removeLabel(ctx context.Context, retired string) (removed bool, _ error) {
	text, err := r.disk.ReadFile(retired)
	if rootdir.Absent(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	label := deployed.Label{Manifest: deployed.NameOf(retired)}
	// If someone has spoilt the file, the label is removed without waiting for any add-on.
	if objects, _ := kube.Parse(retired, text); len(objects) > 0 {
		label.For = strings.Split(objects[0].Text("metadata", "annotations", rke2.LabelledForAnnotation), ",")
	}
	// An add-on that has left the profile goes on running, and could not replace its pods without the label.
	if slices.ContainsFunc(label.For, func(name string) bool { _, left := r.state.Left[name]; return left }) {
		return false, nil
	}
	addons, err := r.activeAddons()
	if err != nil {
		return false, err
	}
	removed, err = deployed.Look(r.Host).Unlabel(ctx, label, addons)
	if !removed {
		return false, err
	}
	return true, r.disk.Remove(retired)
}
