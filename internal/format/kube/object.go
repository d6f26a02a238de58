// Package kube reads and writes Kubernetes manifests, and knows which APIs a cluster serves.
package kube

import (
	"cmp"
	"strings"
)

// Fields is a decoded map of a manifest. Numbers in it are json.Number, so none is rounded.
type Fields = map[string]any

// Object is one resource.
type Object struct {
	// Origin is the file or template that holds it.
	Origin string
	Fields Fields
}

// Get returns the value at a path of keys, or nil.
func (o Object) Get(path ...string) any {
	var value any = o.Fields
	for _, key := range path {
		fields, _ := value.(Fields)
		value = fields[key]
	}
	return value
}

// Text returns the string at a path of keys, or "".
func (o Object) Text(path ...string) string {
	text, _ := o.Get(path...).(string)
	return text
}

// APIVersion returns the object's group and version.
func (o Object) APIVersion() string { return o.Text("apiVersion") }

// Group returns the object's API group, which is "" for the core one.
func (o Object) Group() string {
	if group, _, ok := strings.Cut(o.APIVersion(), "/"); ok {
		return group
	}
	return ""
}

// Kind returns the object's kind.
func (o Object) Kind() string { return o.Text("kind") }

// Name returns the object's name, or the stem from which the server makes one.
func (o Object) Name() string {
	return cmp.Or(o.Text("metadata", "name"), o.Text("metadata", "generateName"))
}

// Namespace returns the namespace that the object itself names, or "".
func (o Object) Namespace() string { return o.Text("metadata", "namespace") }

// String names the object in messages, as Kind/name.
func (o Object) String() string { return o.Kind() + "/" + o.Name() }
