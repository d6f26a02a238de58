package addon

import (
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/build/addon/airgap"
	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
)

// finishAbsent returns what an uninstall needs: the images of the chart's delete hooks.
func (n *node) finishAbsent(a Addon, all []Addon) (Rendered, error) {
	out := Rendered{Addon: airgap.Addon{Name: a.Name}}
	if err := n.failures(); err != nil {
		return out, fmt.Errorf("%w\nif the chart has no delete hooks, write only `{name: %s, state: absent}`", err, a.Name)
	}
	// Plain objects come first. They cannot be hooks, because Helm does not install them.
	out.deleteHooks = slices.DeleteFunc(n.everPlaced()[len(a.objects):], func(o Placed) bool { return !discover.IsDeleteHook(o.Object) })
	result, err := discover.Objects(objectsOf(out.deleteHooks))
	if err != nil {
		return out, err
	}
	out.Images = result.Found

	for _, o := range n.cascadingDeletes() {
		inUse := func(other Addon) bool { return !other.Absent && other.Namespace == o.Name() }
		if i := slices.IndexFunc(all, inUse); i >= 0 && o.Kind() == "Namespace" {
			return out, fmt.Errorf("uninstalling it would delete %s, and with it the add-on %s; %s", o, all[i].Name, keepRemedy)
		}
		out.Findings = append(out.Findings, profile.Finding{
			Name:    fmt.Sprintf("uninstall/%s/%s", a.Name, o),
			Message: fmt.Sprintf("add-on %s: uninstalling it would delete %s, with all that the cluster keeps there; %s", a.Name, o, keepRemedy),
		})
	}
	return out, nil
}

// cascadingDeletes lists the namespaces and CRDs that an uninstall would delete, each with the objects that it holds.
// Helm never deletes what came from crds/, and servers protect those of plain manifests.
func (n *node) cascadingDeletes() []kube.Object {
	if n.chart == nil {
		return nil
	}
	return slices.DeleteFunc(n.allTemplated(), func(o kube.Object) bool { return !isNamespace(o) && !isCRD(o) || manifest.KeptByHelm(o) })
}

// keepRemedy asks for an upgrade because Helm reads the annotation from its stored release, not from the live object.
const keepRemedy = "to keep that, first install a version of the chart that gives it the annotation `" + manifest.HelmPolicyAnnotation + ": keep`"

func isNamespace(o kube.Object) bool { return o.Group() == "" && o.Kind() == "Namespace" }

func isCRD(o kube.Object) bool {
	return o.Group() == "apiextensions.k8s.io" && o.Kind() == "CustomResourceDefinition"
}
