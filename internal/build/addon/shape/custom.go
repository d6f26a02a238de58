package shape

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	openapi "k8s.io/kube-openapi/pkg/validation/errors"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"

	"github.com/bundler/bundler/internal/format/kube"
)

// custom checks an object whose kind is not built in. Where the add-ons have several versions of its CRD, any of them
// may be the one that is installed, so it is enough that one accepts the object.
func (in *inspection) custom() {
	var root *kube.Path
	in.value(root.Key("metadata"), in.object.Get("metadata"), reflect.TypeFor[meta.ObjectMeta]())
	var problems []string
	for _, d := range in.definitions[kindOf(in.object)] {
		trial := inspection{Cluster: in.Cluster, object: in.object, serverSide: in.serverSide, numeric: in.numeric}
		trial.against(d)
		problems = trial.problems
		if len(problems) == 0 {
			break
		}
	}
	for _, problem := range problems {
		in.add(problem)
	}
	if len(in.problems) == 0 {
		in.changedVersions()
	}
}

func (in *inspection) against(d *definition) {
	fields := maps.Clone(in.object.Fields)
	if d.hasStatus {
		// The server discards such a status, but server-side apply first checks its fields and their types.
		fields["status"] = withoutNulls(fields["status"])
		if !in.serverSide || fields["status"] == nil {
			delete(fields, "status")
		}
	}
	stored := in.storedMap(nil, fields, d.schema())
	if d.hasStatus {
		delete(stored, "status")
	}
	stored, err := decoded(stored)
	if err != nil || len(in.problems) > 0 {
		return
	}
	var problems []string
	for _, err := range validate.NewSchemaValidator(d.schema(), nil, "", strfmt.Default).Validate(stored).Errors {
		problems = append(problems, in.explain(err))
	}
	slices.Sort(problems)
	for _, problem := range problems {
		if problem != "" {
			in.add(problem + ", as its CRD says; correct it")
		}
	}
}

func withoutNulls(value any) any {
	fields, ok := value.(kube.Fields)
	if !ok {
		return value
	}
	kept := kube.Fields{}
	for key, inner := range fields {
		if inner != nil {
			kept[key] = withoutNulls(inner)
		}
	}
	return kept
}

// explain rewords an error of the validator. Only its errors about a type or a format quote the value.
func (in *inspection) explain(err error) string {
	fault, ok := errors.AsType[*openapi.Validation](err)
	if ok && fault.Code() == openapi.RequiredFailCode && in.mutated[in.object.Group()] {
		return ""
	}
	text := strings.TrimPrefix(strings.Replace(err.Error(), " in body", "", 1), ".")
	if ok && fault.Code() == openapi.InvalidTypeCode {
		text, _, _ = strings.Cut(text, ": ")
		text, _, _ = strings.Cut(text, ", because")
	}
	return fmt.Sprintf("%.300s", text)
}

var schemaTypes = map[string]string{"object": aMap, "array": aList, "string": aText, "number": aNumber, "integer": aWhole, "boolean": aBoolean}

// stored returns the value that the API server validates, with defaults and without unknown fields. It reports wrong
// types, and what is dropped.
func (in *inspection) stored(at *kube.Path, value any, s *spec.Schema) any {
	if value == nil && !s.Nullable && s.Default != nil {
		return s.Default
	}
	if value == nil && s.Nullable {
		return nil
	}
	if len(s.Type) == 1 {
		want, known := schemaTypes[s.Type[0]]
		if got := typeOf(value); known && got != want && (got != aNumber || want != aWhole) {
			in.wrongType(at, value, want)
			return value
		}
		if typeOf(value) == aNumber && versionKey.MatchString(at.Last()) {
			in.numeric[at.String()] = true
		}
	}
	switch value := value.(type) {
	case kube.Fields:
		return in.storedMap(at, value, s)
	case []any:
		if itemSchema(s) != nil {
			return in.storedList(at, value, s)
		}
	}
	return value
}

func (in *inspection) storedMap(at *kube.Path, fields kube.Fields, s *spec.Schema) kube.Fields {
	stored := kube.Fields{}
	for name, property := range s.Properties {
		if property.Default != nil {
			stored[name] = property.Default
		}
	}
	isResource := at == nil || extension(s, "embedded-resource")
	// A schema that names no field at all is a placeholder, and says nothing about which are meant.
	open := extension(s, "preserve-unknown-fields") || len(s.Properties) == 0 || s.AdditionalProperties != nil && s.AdditionalProperties.Allows
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		value, inner := fields[key], entrySchema(s)
		if property, ok := s.Properties[key]; ok {
			inner = &property
		}
		switch {
		case isResource && slices.Contains([]string{"apiVersion", "kind", "metadata"}, key), inner == nil && open:
			stored[key] = value
		case inner == nil:
			in.unknownField(at.Key(key), value, slices.Sorted(maps.Keys(s.Properties)))
		case value != nil || inner.Nullable || inner.Default != nil:
			stored[key] = in.stored(at.Key(key), value, inner)
		case in.serverSide && len(inner.Type) > 0:
			in.report(at.Key(key), "has no value, so Helm 4 cannot apply it; give it one, or remove it")
		}
	}
	return stored
}

func (in *inspection) storedList(at *kube.Path, items []any, s *spec.Schema) []any {
	listType, _ := s.Extensions.GetString("x-kubernetes-list-type")
	keys, _ := s.Extensions.GetStringSlice("x-kubernetes-list-map-keys")
	stored, seen := make([]any, len(items)), map[string]int{}
	for i, item := range items {
		stored[i] = in.stored(at.Index(i), item, itemSchema(s))
		if listType != "set" && listType != "map" {
			continue
		}
		identity := []any{stored[i]}
		if fields, ok := stored[i].(kube.Fields); ok && listType == "map" {
			identity = nil
			for _, key := range keys {
				identity = append(identity, fields[key])
			}
		}
		text, err := json.Marshal(identity)
		if first, repeated := seen[string(text)]; repeated && err == nil {
			in.report(at.Index(i), "repeats item %d, which its CRD forbids; remove one", first)
		}
		seen[string(text)] = i
	}
	return stored
}
