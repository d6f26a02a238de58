package kube

import (
	"errors"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
)

// Parse reads the objects of a manifest as Kubernetes does, with the items of a List in its place.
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
		// The server leaves the type out of the items of a PodList and its like.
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
