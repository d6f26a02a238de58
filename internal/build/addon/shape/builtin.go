package shape

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/bundler/bundler/internal/format/kube"
)

// GoType returns the type into which the API server decodes the object, if its kind is built in.
func GoType(object kube.Object) (reflect.Type, bool) {
	kind := kindOf(object)
	if kind == apiextensions.SchemeGroupVersion.WithKind("CustomResourceDefinition") {
		return reflect.TypeFor[apiextensions.CustomResourceDefinition](), true
	}
	goType, ok := scheme.Scheme.AllKnownTypes()[kind]
	return goType, ok
}

func (in *inspection) builtin(goType reflect.Type) {
	in.value(nil, in.object.Fields, goType)
	if len(in.problems) == 0 && in.serverSide {
		in.listKeys()
	}
}

// value checks that a value decodes into goType. Unlike the decoder, it names each place exactly and quotes no value.
func (in *inspection) value(at *kube.Path, value any, goType reflect.Type) {
	goType = pointee(goType)
	if value == nil {
		return
	}
	switch want := jsonType(goType); {
	case want == "":
		in.selfDecoding(at, value, goType)
	case want != typeOf(value) && (want != aWhole || typeOf(value) != aNumber):
		in.wrongType(at, value, want)
	case goType.Kind() == reflect.Struct:
		in.structure(at, value.(kube.Fields), goType)
	case want == aMap:
		fields := value.(kube.Fields)
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			in.value(at.Key(key), fields[key], goType.Elem())
		}
	case want == aList:
		for i, item := range value.([]any) {
			in.value(at.Index(i), item, goType.Elem())
		}
	case want == aWhole:
		if whole, ok := wholeNumber(value.(json.Number)); !ok || goType.OverflowInt(whole) {
			in.report(at, "is not a whole number of at most %d bits; correct it", goType.Bits())
		}
	case goType.Kind() == reflect.Slice:
		if _, err := base64.StdEncoding.DecodeString(value.(string)); err != nil {
			in.report(at, "is not base64; encode it, or in a Secret move it to stringData")
		}
	}
}

func wholeNumber(number json.Number) (int64, bool) {
	if whole, err := number.Int64(); err == nil {
		return whole, true
	}
	float, err := number.Float64()
	return int64(float), err == nil && float > -1<<63 && float < 1<<63 && float == float64(int64(float))
}

func (in *inspection) structure(at *kube.Path, fields kube.Fields, goType reflect.Type) {
	members := membersOf(goType)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if member, ok := members[key]; ok {
			in.value(at.Key(key), fields[key], member)
			in.syntax(at.Key(key), fields[key], goType)
		} else {
			in.unknownField(at.Key(key), fields[key], slices.Sorted(maps.Keys(members)))
		}
	}
}

// examples says what the types that decode themselves accept.
var examples = map[reflect.Type]string{
	reflect.TypeFor[resource.Quantity]():  "a quantity such as 500m, 2 or 1Gi",
	reflect.TypeFor[intstr.IntOrString](): "a whole number or text",
	reflect.TypeFor[meta.Time]():          "a time such as 2026-01-31T12:00:00Z",
}

func (in *inspection) selfDecoding(at *kube.Path, value any, goType reflect.Type) {
	data, err := json.Marshal(value)
	if err == nil && utiljson.Unmarshal(data, reflect.New(goType).Interface()) == nil {
		return
	}
	want, ok := examples[goType]
	if !ok {
		want = "a valid " + goType.Name()
	}
	in.report(at, "is not %s, so the API server refuses it; correct it", want)
}

// listKeys finds what server-side apply cannot merge, such as two variables or ports with the same key.
func (in *inspection) listKeys() {
	fields, err := decoded(in.object.Fields)
	if err == nil {
		_, err = applyconfigurations.NewTypeConverter(scheme.Scheme).ObjectToTyped(&unstructured.Unstructured{Object: fields})
	}
	faults, _ := errors.AsType[typed.ValidationErrors](err)
	var problems []string
	for _, fault := range faults {
		list := strings.TrimPrefix(fault.Path, ".")
		if key, repeated := strings.CutPrefix(fault.ErrorMessage, "duplicate entries for key "); repeated {
			problems = append(problems, list+" has "+key+" twice, so Helm 4 cannot apply it; remove one")
		} else if strings.Contains(fault.ErrorMessage, "associative list") {
			problems = append(problems, list+" has an empty or unnamed item, so Helm 4 cannot apply it; remove the item")
		}
	}
	slices.Sort(problems)
	for _, problem := range problems {
		in.add(problem)
	}
}

func pointee(goType reflect.Type) reflect.Type {
	if goType.Kind() == reflect.Pointer {
		return goType.Elem()
	}
	return goType
}

// jsonType returns the kind of value that decodes into goType, or "" if the type decides that itself.
func jsonType(goType reflect.Type) string {
	if reflect.PointerTo(goType).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return ""
	}
	switch kind := goType.Kind(); {
	case kind == reflect.Struct || kind == reflect.Map:
		return aMap
	case kind == reflect.String || kind == reflect.Slice && goType.Elem().Kind() == reflect.Uint8:
		return aText
	case kind == reflect.Slice:
		return aList
	case kind == reflect.Bool:
		return aBoolean
	case kind == reflect.Int32 || kind == reflect.Int64:
		return aWhole
	case kind == reflect.Float64:
		return aNumber
	}
	return ""
}

// knownMembers caches the results of membersOf by type.
var knownMembers sync.Map

// membersOf returns the types of a struct's fields by their names in JSON, with those of inlined structs.
func membersOf(goType reflect.Type) map[string]reflect.Type {
	if members, ok := knownMembers.Load(goType); ok {
		return members.(map[string]reflect.Type)
	}
	members := map[string]reflect.Type{}
	for member := range goType.Fields() {
		switch name, _, _ := strings.Cut(member.Tag.Get("json"), ","); {
		case name == "" && member.Anonymous:
			maps.Copy(members, membersOf(pointee(member.Type)))
		case name == "":
			members[member.Name] = member.Type
		case name != "-":
			members[name] = member.Type
		}
	}
	knownMembers.Store(goType, members)
	return members
}
