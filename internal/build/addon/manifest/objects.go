package manifest

import (
	"maps"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// object returns a resource of our own; namespace is "" for one that has none.
func object(apiVersion, kind, namespace, name string, rest kube.Fields) kube.Object {
	meta := kube.Fields{"name": name}
	if namespace != "" {
		meta["namespace"] = namespace
	}
	fields := kube.Fields{"apiVersion": apiVersion, "kind": kind, "metadata": meta}
	maps.Copy(fields, rest)
	return kube.Object{Origin: "bundler", Fields: fields}
}

func metadata(o kube.Object) kube.Fields {
	fields, _ := o.Get("metadata").(kube.Fields)
	return fields
}

// with returns a copy of fields that has value at a path of keys. It changes none of the maps on that path.
func with(fields kube.Fields, value any, path ...string) kube.Fields {
	copied := kube.Fields{}
	maps.Copy(copied, fields)
	if len(path) > 1 {
		inner, _ := fields[path[0]].(kube.Fields)
		value = with(inner, value, path[1:]...)
	}
	copied[path[0]] = value
	return copied
}

// namespaceObject returns a Namespace that RKE2 never prunes. It deletes what a
// file no longer holds, and a namespace would take other software with it.
func namespaceObject(name string, labels kube.Fields) kube.Object {
	namespace := object("v1", "Namespace", "", name, nil)
	all := kube.Fields{rke2.PruneLabel: "false"}
	maps.Copy(all, labels)
	metadata(namespace)["labels"] = all
	return namespace
}

// HelmPolicyAnnotation stops Helm from deleting an object in an upgrade or an uninstall, if it is "keep".
const HelmPolicyAnnotation = "helm.sh/resource-policy"

// KeptByHelm reports whether Helm leaves the object in the cluster when it leaves a release.
func KeptByHelm(o kube.Object) bool {
	return strings.EqualFold(strings.TrimSpace(o.Text("metadata", "annotations", HelmPolicyAnnotation)), "keep")
}
