package manifest

import (
	"maps"

	"github.com/bundler/bundler/internal/kube"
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

// namespaceObject returns a Namespace that RKE2 never prunes. It deletes what a
// file no longer holds, and a namespace would take other software with it.
func namespaceObject(name string, labels kube.Fields) kube.Object {
	namespace := object("v1", "Namespace", "", name, nil)
	all := kube.Fields{"objectset.rio.cattle.io/prune": "false"}
	maps.Copy(all, labels)
	metadata(namespace)["labels"] = all
	return namespace
}
