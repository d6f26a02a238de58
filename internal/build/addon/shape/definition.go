package shape

import (
	"encoding/json"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"

	"github.com/bundler/bundler/internal/format/kube"
)

// definition is one version of a CRD.
type definition struct {
	source kube.Fields
	// hasStatus says that status is a subresource, which a request for the object itself cannot set.
	hasStatus bool
	parsed    *spec.Schema
}

func definitionsIn(objects []kube.Object) map[schema.GroupVersionKind][]*definition {
	all := map[schema.GroupVersionKind][]*definition{}
	for _, crd := range objects {
		if crd.APIVersion() != "apiextensions.k8s.io/v1" || crd.Kind() != "CustomResourceDefinition" {
			continue
		}
		for _, version := range itemsOf(crd.Get("spec", "versions")) {
			kind := schema.GroupVersionKind{Group: crd.Text("spec", "group"), Version: version.Text("name"), Kind: crd.Text("spec", "names", "kind")}
			source, _ := version.Get("schema", "openAPIV3Schema").(kube.Fields)
			if !slices.ContainsFunc(all[kind], func(known *definition) bool { return reflect.DeepEqual(known.source, source) }) {
				all[kind] = append(all[kind], &definition{source: source, hasStatus: version.Get("subresources", "status") != nil})
			}
		}
	}
	return all
}

func mutatedGroups(objects []kube.Object) map[string]bool {
	mutated := map[string]bool{}
	for _, object := range objects {
		if object.Kind() != "MutatingWebhookConfiguration" {
			continue
		}
		for _, webhook := range itemsOf(object.Get("webhooks")) {
			for _, rule := range itemsOf(webhook.Get("rules")) {
				groups, _ := rule.Get("apiGroups").([]any)
				for _, group := range groups {
					name, _ := group.(string)
					mutated[name] = true
				}
			}
		}
	}
	return mutated
}

// itemsOf wraps the maps in a list, to read them by path.
func itemsOf(list any) []kube.Object {
	items, _ := list.([]any)
	wrapped := make([]kube.Object, len(items))
	for i, item := range items {
		wrapped[i].Fields, _ = item.(kube.Fields)
	}
	return wrapped
}

// schema parses the definition when it is first needed, since most CRDs have no object in a bundle. One that cannot be
// parsed allows everything, and is reported as an object itself.
func (d *definition) schema() *spec.Schema {
	if d.parsed == nil {
		d.parsed = &spec.Schema{}
		if data, err := json.Marshal(d.source); err != nil || json.Unmarshal(data, d.parsed) != nil {
			d.parsed = &spec.Schema{}
		}
		normalize(d.parsed)
	}
	return d.parsed
}

// normalize makes the changes that the API server makes before it validates against a schema.
func normalize(s *spec.Schema) {
	if extension(s, "int-or-string") {
		s.Type = spec.StringOrArray{"integer", "string"}
	}
	if !s.Type.Contains("string") || len(s.Type) > 1 || !strfmt.Default.ContainsName(s.Format) {
		s.Format = ""
	}
	// What a list says about unknown fields holds for its items.
	if items := itemSchema(s); items != nil && extension(s, "preserve-unknown-fields") {
		items.AddExtension("x-kubernetes-preserve-unknown-fields", true)
	}
	// A CRD may not have references, and the validator panics at one.
	s.Ref = spec.Ref{}
	for name, property := range s.Properties {
		normalize(&property)
		s.Properties[name] = property
	}
	for _, choices := range [][]spec.Schema{s.AllOf, s.AnyOf, s.OneOf} {
		for i := range choices {
			normalize(&choices[i])
		}
	}
	for _, inner := range []*spec.Schema{itemSchema(s), entrySchema(s), s.Not} {
		if inner != nil {
			normalize(inner)
		}
	}
	// Nor may it have these, which could hide a reference.
	s.PatternProperties, s.Dependencies, s.AdditionalItems = nil, nil, nil
	if itemSchema(s) == nil {
		s.Items = nil
	}
}

func extension(s *spec.Schema, name string) bool {
	set, _ := s.Extensions.GetBool("x-kubernetes-" + name)
	return set
}

func itemSchema(s *spec.Schema) *spec.Schema {
	if s.Items == nil {
		return nil
	}
	return s.Items.Schema
}

func entrySchema(s *spec.Schema) *spec.Schema {
	if s.AdditionalProperties == nil {
		return nil
	}
	return s.AdditionalProperties.Schema
}
