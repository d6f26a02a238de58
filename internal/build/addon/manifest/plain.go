package manifest

import (
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon/shape"
	"github.com/bundler/bundler/internal/format/kube"
)

var builtinNamespaces = []string{"default", SystemNamespace, "kube-public", "kube-node-lease"}

// Plain returns the manifest of an add-on of plain objects. namespace, if set, is the default for namespaced ones.
func Plain(objects []kube.Object, namespace string, apis kube.APIs) ([]byte, error) {
	apis = apis.With(objects)
	// Only apis tells which kinds of other add-ons have no namespaces, so it may reveal copies that Combine kept.
	objects, _, err := distinct(objects, namespace, apis)
	if err != nil {
		return nil, err
	}
	placed := make([]kube.Object, 0, len(objects))
	for _, o := range objects {
		if o.Text("metadata", "name") == "" {
			return nil, failure.Input.Errorf("%s: a %s has no metadata.name, by which RKE2 finds it again at each start; give it one, in quotes if it is a number", o.Origin, o.Kind())
		}
		o = shape.Quote(o)
		if o.Namespace() == "" && namespace != "" && apis.Namespaced(o.APIVersion(), o.Kind()) {
			o = o.InNamespace(namespace)
		}
		if err := checkSize(o); err != nil {
			return nil, err
		}
		placed = append(placed, o)
	}
	slices.SortStableFunc(placed, func(a, b kube.Object) int { return rank(a) - rank(b) })
	return kube.Encode(placed)
}

// Namespace returns a file that creates a namespace, or nil for one that every cluster has.
func Namespace(name string) ([]byte, error) {
	if slices.Contains(builtinNamespaces, name) {
		return nil, nil
	}
	return kube.Encode([]kube.Object{namespaceObject(name, nil)})
}

// rank orders namespaces and CRDs before the objects that need them.
func rank(o kube.Object) int {
	switch o.Group() + "/" + o.Kind() {
	case "/Namespace":
		return 0
	case "apiextensions.k8s.io/CustomResourceDefinition":
		return 1
	}
	return 2
}
