package manifest

import (
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// WithLevel returns a copy of a Namespace that enforces a Pod Security level, on behalf of the named add-ons.
func WithLevel(namespace kube.Object, level profile.PodSecurity, addons []string) kube.Object {
	namespace.Fields = withField(namespace.Fields, string(level), "metadata", "labels", rke2.EnforceLabel)
	namespace.Fields = withField(namespace.Fields, strings.Join(addons, ","), "metadata", "annotations", rke2.LabelledForAnnotation)
	return namespace
}

// AdoptableNamespace returns a Namespace that bundler creates ahead of the add-ons. Unless release is "", Helm lets that
// release adopt it. Otherwise a chart whose templates create its own namespace would fail, because it already exists.
func AdoptableNamespace(name, release string) kube.Object {
	if release == "" || IsBuiltinNamespace(name) {
		return namespaceObject(name, nil)
	}
	namespace := namespaceObject(name, kube.Fields{"app.kubernetes.io/managed-by": "Helm"})
	metadata(namespace)["annotations"] = kube.Fields{"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": name, HelmPolicyAnnotation: "keep"}
	return namespace
}

// IsBuiltinNamespace reports whether every cluster has the namespace.
func IsBuiltinNamespace(name string) bool { return slices.Contains(builtinNamespaces, name) }
