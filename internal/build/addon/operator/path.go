package operator

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
)

// pathStep matches a key, after which it may choose the item of a list by one of its fields.
var pathStep = regexp.MustCompile(`^([\w-]+)(?:\[(\w+)=(\$?[\w/-]+)\])?$`)

// node compiles a path into the object, the current item, the operator's configuration or a looked-up object.
func (c *compiler) node(path string) func(scope) any {
	steps := strings.Split(path, ".")
	get := c.root(steps[0])
	for _, step := range steps[1:] {
		get = c.step(get, step)
	}
	return get
}

func (c *compiler) root(name string) func(scope) any {
	spec, isLookup := c.entry.Lookup[name]
	switch {
	case name == "spec":
		return func(s scope) any { return s.resource.Get("spec") }
	case name == "item":
		return func(s scope) any { return s.item }
	case name == "config" && c.entry.Config != "":
		return func(s scope) any { return s.container.file(c.entry.Config) }
	case !isLookup:
		c.failf("%s is neither a source, a variable nor a lookup", name)
	}
	find := c.lookup(spec)
	return func(s scope) any { return find(s).Fields }
}

func (c *compiler) lookup(spec lookupSpec) func(scope) kube.Object {
	kind, namespace, name := c.choices(spec.Kind), c.choices(spec.Namespace), c.choices(spec.Name)
	return func(s scope) kube.Object { return s.cluster.find(kind(s), namespace(s), name(s)) }
}

func (c *compiler) step(parent func(scope) any, step string) func(scope) any {
	match := pathStep.FindStringSubmatch(step)
	if match == nil {
		c.failf("%q is not a step of a path", step)
		return parent
	}
	key, selector := match[1], match[2]
	wanted := value(func(scope) string { return match[3] })
	if name, isVariable := strings.CutPrefix(match[3], "$"); isVariable {
		wanted = c.source(name)
	}
	return func(s scope) any {
		fields, _ := parent(s).(kube.Fields)
		if selector == "" {
			return fields[key]
		}
		items, text := objectsIn(fields[key]), wanted(s)
		if i := slices.IndexFunc(items, func(o kube.Object) bool { return textOf(o.Get(selector)) == text }); i >= 0 {
			return items[i].Fields
		}
		return nil
	}
}

// textOf returns a scalar as text, a list with commas between its items, and a mark for a map that is present.
func textOf(node any) string {
	switch node := node.(type) {
	case nil:
		return ""
	case string:
		if len(node) > maxText {
			return unknown
		}
		return strings.TrimSpace(node)
	case kube.Fields:
		if node == nil {
			return ""
		}
		return "{}"
	case []any:
		texts := make([]string, len(node))
		for i, item := range node {
			texts[i] = textOf(item)
		}
		return strings.Join(texts, ",")
	}
	return fmt.Sprint(node)
}
