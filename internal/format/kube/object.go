// Package kube reads and writes Kubernetes manifests, and knows which APIs a cluster serves.
package kube

import (
	"cmp"
	"errors"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
)

// Fields is a decoded map of a manifest. Numbers in it are json.Number, so none is rounded.
type Fields = map[string]any

// Object is one resource.
type Object struct {
	// Origin is the file or template that the object came from.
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

// Name returns metadata.name, or else metadata.generateName.
func (o Object) Name() string {
	return cmp.Or(o.Text("metadata", "name"), o.Text("metadata", "generateName"))
}

// Namespace returns metadata.namespace, or "".
func (o Object) Namespace() string { return o.Text("metadata", "namespace") }

// String names the object in messages, as Kind/name.
func (o Object) String() string { return o.Kind() + "/" + o.Name() }

// Parse reads the objects in a manifest as Kubernetes does, and replaces each List with its items.
func Parse(origin string, data []byte) ([]Object, error) {
	documents, err := Documents(origin, data)
	if err != nil {
		return nil, err
	}
	var objects []Object
	for _, document := range documents {
		fields, _ := document.Value.(Fields)
		if objects, err = appendObject(objects, Object{origin, fields}); err != nil {
			return nil, failure.Input.Errorf("%s:%d: %w", origin, document.Line, err)
		}
	}
	return objects, nil
}

func appendObject(objects []Object, object Object) (_ []Object, err error) {
	switch {
	case object.Fields == nil:
		return nil, errors.New("not a Kubernetes object; want a map with apiVersion and kind")
	case object.Kind() == "":
		return nil, errors.New("an object has no kind; add it, or remove a stray --- above it")
	case object.APIVersion() == "":
		return nil, errors.New(object.String() + " has no apiVersion; add it")
	}
	itemKind, isList := strings.CutSuffix(object.Kind(), "List")
	value, hasItems := object.Fields["items"]
	items, ok := value.([]any)
	if !isList || !hasItems && itemKind != "" {
		return append(objects, object), nil
	}
	if !ok && value != nil {
		return nil, errors.New("the items of a List must be a list of objects")
	}
	for _, item := range items {
		fields, _ := item.(Fields)
		// The API server omits kind and apiVersion from the items of a typed list, such as a PodList.
		if fields != nil && fields["kind"] == nil && fields["apiVersion"] == nil {
			fields["kind"], fields["apiVersion"] = itemKind, object.APIVersion()
		}
		if objects, err = appendObject(objects, Object{object.Origin, fields}); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// Flatten returns the items of a List, or else the object itself.
func Flatten(object Object) ([]Object, error) { return appendObject(nil, object) }
