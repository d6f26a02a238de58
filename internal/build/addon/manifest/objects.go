package manifest

import (
	"maps"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// object returns a resource that bundler generates. namespace is "" for a cluster-scoped one.
func object(apiVersion, kind, namespace, name string, extra kube.Fields) kube.Object {
	meta := kube.Fields{"name": name}
	if namespace != "" {
		meta["namespace"] = namespace
	}
	fields := kube.Fields{"apiVersion": apiVersion, "kind": kind, "metadata": meta}
	maps.Copy(fields, extra)
	return kube.Object{Origin: "bundler", Fields: fields}
}

func metadata(o kube.Object) kube.Fields {
	fields, _ := o.Get("metadata").(kube.Fields)
	return fields
}

// withField returns a copy of fields with value set at path. The original maps are not modified.
func withField(fields kube.Fields, value any, path ...string) kube.Fields {
	copied := kube.Fields{}
	maps.Copy(copied, fields)
	if len(path) > 1 {
		inner, _ := fields[path[0]].(kube.Fields)
		value = withField(inner, value, path[1:]...)
	}
	copied[path[0]] = value
	return copied
}

// namespaceObject returns a Namespace that RKE2 never prunes, because that would delete everything else in it.
func namespaceObject(name string, labels kube.Fields) kube.Object {
	namespace := object("v1", "Namespace", "", name, nil)
	all := kube.Fields{rke2.PruneLabel: "false"}
	maps.Copy(all, labels)
	metadata(namespace)["labels"] = all
	return namespace
}

// HelmPolicyAnnotation stops Helm from deleting an object in an upgrade or an uninstall, if it is "keep".
const HelmPolicyAnnotation = "helm.sh/resource-policy"

// KeptByHelm reports whether the object survives an uninstall of its release.
func KeptByHelm(o kube.Object) bool {
	return strings.EqualFold(strings.TrimSpace(o.Text("metadata", "annotations", HelmPolicyAnnotation)), "keep")
}
