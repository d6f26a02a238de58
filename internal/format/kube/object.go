// Package kube reads and writes Kubernetes manifests, and knows which APIs a cluster serves.
package kube

import (
	"cmp"
	"encoding/base64"
	"maps"
	"strconv"
	"strings"
)

// Fields is a decoded map of a manifest. Numbers in it are json.Number, so none is rounded.
type Fields = map[string]any

// Object is one resource.
type Object struct {
	// Origin is the file or template that the object came from.
	Origin string
	// Line is where the object starts in that file, or in the template's output. It is 0 for a generated object.
	Line   int
	Fields Fields
	// Losses are what the object's text says and Fields does not.
	Losses []Loss
	// Direct says that RKE2 applies the object itself. Helm applies the others.
	Direct bool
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

// Entry returns the content of a key of a ConfigMap or a Secret. As in the API server, stringData wins over data.
func (o Object) Entry(key string) (content string, found bool) {
	if text, ok := o.Get("stringData", key).(string); ok {
		return text, true
	}
	content, found = o.Get("data", key).(string)
	if found && o.Kind() == "Secret" {
		decoded, err := base64.StdEncoding.DecodeString(content)
		return string(decoded), err == nil
	}
	return content, found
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

// Name returns metadata.name, or else metadata.generateName.
func (o Object) Name() string {
	return cmp.Or(o.Text("metadata", "name"), o.Text("metadata", "generateName"))
}

// Namespace returns metadata.namespace, or "".
func (o Object) Namespace() string { return o.Text("metadata", "namespace") }

// String names the object in messages, as Kind/name.
func (o Object) String() string { return o.Kind() + "/" + o.Name() }

// Place names the object's origin in messages. The lines of a template's output would mislead, so it omits them.
func (o Object) Place() string {
	if !o.Direct || o.Line == 0 {
		return o.Origin
	}
	return o.Origin + ":" + strconv.Itoa(o.Line)
}

// InNamespace returns a copy of the object that names the namespace.
func (o Object) InNamespace(namespace string) Object {
	fields, metadata := Fields{}, Fields{}
	maps.Copy(fields, o.Fields)
	old, _ := fields["metadata"].(Fields)
	maps.Copy(metadata, old)
	o.Fields, fields["metadata"], metadata["namespace"] = fields, metadata, namespace
	return o
}
