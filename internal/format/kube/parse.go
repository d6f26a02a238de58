package kube

import (
	"errors"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/bundler/bundler/internal/base/failure"
)

// Parse reads the objects in a manifest as Kubernetes does, and replaces each List with its items.
func Parse(origin string, data []byte) ([]Object, error) {
	documents, err := Documents(origin, data)
	if err != nil {
		return nil, err
	}
	var found collector
	var trees []*yaml.Node
	for i, document := range documents {
		if i == 0 || document.Line != documents[i-1].Line {
			trees, found.linesBefore = syntaxTrees(document.text), document.Line-1
		}
		var tree *yaml.Node
		if document.index < len(trees) {
			tree = trees[document.index]
		}
		fields, _ := document.Value.(Fields)
		if err := found.add(Object{Origin: origin, Line: document.Line, Fields: fields}, tree); err != nil {
			return nil, failure.Input.Errorf("%s:%d: %w", origin, document.Line, err)
		}
	}
	return found.objects, nil
}

// Flatten returns the items of a List, or else the object itself.
func Flatten(object Object) ([]Object, error) {
	var found collector
	if err := found.add(object, nil); err != nil {
		return nil, err
	}
	return found.objects, nil
}

// collector gathers objects. The losses of a List itself go to the object that it gathers next.
type collector struct {
	comparison
	objects []Object
}

// add takes an object or a List, with its syntax tree or nil.
func (c *collector) add(object Object, tree *yaml.Node) error {
	switch {
	case object.Fields == nil:
		return errors.New("not a Kubernetes object; want a map with apiVersion and kind")
	case object.Kind() == "":
		return errors.New("an object has no kind; add it, or remove a stray --- above it")
	case object.APIVersion() == "":
		return errors.New(object.String() + " has no apiVersion; add it")
	}
	itemKind, isList := strings.CutSuffix(object.Kind(), "List")
	if _, hasItems := object.Fields["items"]; isList && (hasItems || itemKind == "") {
		return c.addItems(object, itemKind, tree)
	}
	if tree != nil {
		c.value(nil, tree, object.Fields)
		object.Line, object.Losses, c.losses = c.linesBefore+tree.Line, c.losses, nil
	}
	c.objects = append(c.objects, object)
	return nil
}

func (c *collector) addItems(list Object, itemKind string, tree *yaml.Node) error {
	items, ok := list.Fields["items"].([]any)
	if !ok && list.Fields["items"] != nil {
		return errors.New("the items of a List must be a list of objects")
	}
	trees := make([]*yaml.Node, len(items))
	if tree != nil {
		for _, e := range c.entries(nil, tree, list.Fields) {
			if e.name == "items" {
				copy(trees, e.value.Content)
			}
		}
	}
	for i, item := range items {
		fields, _ := item.(Fields)
		// The API server omits kind and apiVersion from the items of a typed list, such as a PodList.
		if fields != nil && fields["kind"] == nil && fields["apiVersion"] == nil {
			fields["kind"], fields["apiVersion"] = itemKind, list.APIVersion()
		}
		if err := c.add(Object{Origin: list.Origin, Line: list.Line, Fields: fields}, trees[i]); err != nil {
			return err
		}
	}
	return nil
}
