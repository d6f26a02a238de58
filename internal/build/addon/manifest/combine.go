package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon/shape"
	"github.com/bundler/bundler/internal/format/kube"
)

// patchAnnotation, with the value merge, makes an object a change to another of the same add-on.
const patchAnnotation = "bundler.io/patch"

// PatchRemedy says how to change an object of a manifest that someone else publishes.
const PatchRemedy = "add a manifest to the add-on with the object's apiVersion, kind, name and namespace, the annotation `" +
	patchAnnotation + ": merge`, and the fields to change"

// Identity is the unique key of an object in a cluster.
type Identity struct{ group, kind, namespace, name string }

// Identify returns the key of an object that is created in namespace unless it names its own.
func Identify(o kube.Object, namespace string, apis kube.APIs) Identity {
	id := Identity{group: o.Group(), kind: o.Kind(), name: o.Name()}
	if apis.Namespaced(o.APIVersion(), o.Kind()) {
		id.namespace = cmp.Or(o.Namespace(), namespace, "default")
	}
	return id
}

// Difference names the first field in which two copies of an object differ.
func Difference(a, b kube.Object) (field string, differ bool) {
	at, differ := kube.Difference(essence(a), essence(b))
	return a.Field(at), differ
}

// essence drops the namespace, which a copy need not spell out, and the empty fields that kubectl and generators add,
// such as `status: {}` and `creationTimestamp: null`.
func essence(o kube.Object) kube.Object {
	isEmpty := func(_ string, value any) bool {
		fields, isMap := value.(kube.Fields)
		return value == nil || isMap && len(fields) == 0
	}
	o = o.InNamespace("")
	maps.DeleteFunc(metadata(o), isEmpty)
	maps.DeleteFunc(o.Fields, isEmpty)
	return o
}

// Combine returns an add-on's objects with one copy of each, and with its patches applied in their order.
func Combine(objects []kube.Object, namespace string, apis kube.APIs) ([]kube.Object, error) {
	apis = apis.With(objects)
	patches := slices.DeleteFunc(slices.Clone(objects), func(o kube.Object) bool { return !isPatch(o) })
	combined, index, err := distinct(slices.DeleteFunc(slices.Clone(objects), isPatch), namespace, apis)
	if err != nil {
		return nil, err
	}
	for _, patch := range patches {
		i, found := index[Identify(patch, namespace, apis)]
		switch {
		case patch.Text("metadata", "annotations", patchAnnotation) != "merge":
			err = errors.New("the annotation " + patchAnnotation + " has an unknown value; write merge")
		case !found || combined[i].APIVersion() != patch.APIVersion():
			err = errors.New("it is a patch, but the add-on has no object with its apiVersion, kind, name and namespace; correct or remove it")
		default:
			combined[i], err = merge(combined[i], patch)
		}
		if err != nil {
			return nil, failure.Input.Errorf("%s: %s: %w", patch.Place(), patch, err)
		}
	}
	return combined, nil
}

func isPatch(o kube.Object) bool { return o.Get("metadata", "annotations", patchAnnotation) != nil }

// distinct drops the later copies of each object, and says where each is in the result. Copies must be the same.
func distinct(objects []kube.Object, namespace string, apis kube.APIs) (kept []kube.Object, index map[Identity]int, err error) {
	index = map[Identity]int{}
	for _, o := range objects {
		id := Identify(o, namespace, apis)
		i, repeated := index[id]
		if !repeated || o.Text("metadata", "name") == "" {
			index[id], kept = len(kept), append(kept, o)
			continue
		}
		if field, differ := Difference(kept[i], o); differ {
			return nil, nil, failure.Input.Errorf("%s is in %s and again in %s, and the two differ in %s; remove one of them, or give the second "+
				"the annotation `%s: merge` to lay it over the first", o, kept[i].Place(), o.Place(), field, patchAnnotation)
		}
		// A forgotten --- may have swallowed another object in this copy alone.
		if slices.ContainsFunc(o.Losses, kube.Loss.IsRepeat) {
			kept[i] = o
		}
	}
	return kept, index, nil
}

// merge applies a patch as Kustomize does: a strategic merge for a built-in kind, and a JSON merge for any other.
func merge(target, patch kube.Object) (kube.Object, error) {
	change := maps.Clone(metadata(patch))
	annotations := maps.Clone(change["annotations"].(kube.Fields))
	delete(annotations, patchAnnotation)
	delete(change, "namespace")
	change["annotations"] = annotations
	if len(annotations) == 0 {
		delete(change, "annotations")
	}
	before, targetErr := json.Marshal(target.Fields)
	changes, patchErr := json.Marshal(withField(patch.Fields, change, "metadata"))
	if err := errors.Join(targetErr, patchErr); err != nil {
		return target, err
	}
	after, err := jsonpatch.MergePatch(before, changes)
	if goType, builtin := shape.GoType(target); builtin {
		after, err = strategicpatch.StrategicMergePatch(before, changes, reflect.New(goType).Interface())
	}
	merged, parseErr := kube.Parse(target.Origin, after)
	if err != nil || parseErr != nil || len(merged) != 1 {
		// The libraries' errors quote the object, which may be a Secret.
		return target, errors.New("the patch does not fit the object; check its fields, and give each item of a list its key, such as a container's name")
	}
	// How a value was spelt does not matter once the patch has replaced it.
	losses := slices.DeleteFunc(slices.Clone(target.Losses), func(loss kube.Loss) bool {
		return loss.Kind == kube.ChangedValue && !reflect.DeepEqual(loss.Path.In(target), loss.Path.In(merged[0]))
	})
	target.Fields, target.Losses = merged[0].Fields, slices.Concat(losses, patch.Losses)
	target.Origin, target.Line = target.Place()+" with the patch "+patch.Origin, patch.Line
	return target, nil
}
