// Package shape finds what the API server would refuse in an object, and what would be dropped or changed on the way
// there without an error. Its messages quote no value, since any may be a secret.
package shape

import (
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/format/kube"
)

// maxProblems is how many problems of one object are reported.
const maxProblems = 5

// Cluster is what decides whether an object is accepted.
type Cluster struct {
	minor int
	helm4 bool
	apis  kube.APIs
	// definitions has every schema that the add-ons give a kind of custom resource.
	definitions map[schema.GroupVersionKind][]*definition
	// mutated has the API groups whose objects a webhook may complete before they are validated.
	mutated map[string]bool
}

// NewCluster describes Kubernetes 1.<minor> with the objects of all add-ons installed.
func NewCluster(minor int, helm4 bool, installed []kube.Object) *Cluster {
	return &Cluster{minor, helm4, kube.Builtin(minor).With(installed), definitionsIn(installed), mutatedGroups(installed)}
}

// Check returns the object's first problems. Each has a field, a cause and a remedy.
func (c *Cluster) Check(object kube.Object) []string {
	in := inspection{Cluster: c, object: object, serverSide: c.helm4 && !object.Direct, numeric: map[string]bool{}}
	in.repeatedKeys()
	if len(in.problems) > 0 {
		// Two objects that ran together have many other problems, which mean nothing.
		return in.problems
	}
	in.changedKeys()
	in.identity()
	if goType, ok := GoType(object); ok {
		in.builtin(goType)
	} else {
		in.custom()
	}
	return in.problems
}

// inspection is the check of one object.
type inspection struct {
	*Cluster
	object kube.Object
	// serverSide says that the object arrives by server-side apply, as with Helm 4. That refuses more than the plain
	// requests of Helm 3 and RKE2 do.
	serverSide bool
	// numeric has the paths of the versions that a CRD defines as numbers.
	numeric  map[string]bool
	problems []string
}

func (in *inspection) report(at *kube.Path, format string, args ...any) {
	if len(in.problems) < maxProblems {
		in.add(in.object.Field(at) + " " + fmt.Sprintf(format, args...))
	}
}

func (in *inspection) add(problem string) {
	if len(in.problems) < maxProblems && !slices.Contains(in.problems, problem) {
		in.problems = append(in.problems, problem)
	}
}

// The names of JSON's types in messages.
const (
	aMap     = "a map"
	aList    = "a list"
	aText    = "text"
	aNumber  = "a number"
	aWhole   = "a whole number"
	aBoolean = "a boolean"
)

func typeOf(value any) string {
	switch value.(type) {
	case kube.Fields:
		return aMap
	case []any:
		return aList
	case string:
		return aText
	case json.Number:
		return aNumber
	case bool:
		return aBoolean
	}
	return "empty"
}

func isScalar(value any) bool { return typeOf(value) == aNumber || typeOf(value) == aBoolean }

// isBlank reports whether nothing is lost if the value is dropped.
func isBlank(value any) bool {
	switch value := value.(type) {
	case kube.Fields:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil || value == ""
}

func (in *inspection) wrongType(at *kube.Path, value any, want string) {
	outcome, remedy := "which the API server refuses", "correct it"
	if holder := at.Parent(); in.object.Direct && holder.Parent().Parent() == nil && holder.Parent().Last() == "metadata" &&
		(holder.Last() == "labels" || holder.Last() == "annotations") {
		outcome = "so RKE2 would drop all of the object's " + holder.Last()
	}
	switch got := typeOf(value); {
	case want == aText && isScalar(value):
		remedy = "put it in quotes"
	case got == aText && want != aMap && want != aList:
		remedy = "write " + want + " without quotes"
	}
	in.report(at, "is %s instead of %s, %s; %s", typeOf(value), want, outcome, remedy)
}

func (in *inspection) unknownField(at *kube.Path, value any, known []string) {
	outcome := "the API server would drop it"
	if in.serverSide {
		outcome = "Helm 4 cannot apply it"
	} else if isBlank(value) {
		return
	}
	remedy := "correct its name or its indentation, or remove it"
	if meant := words.Nearest(at.Last(), known); meant != "" {
		remedy = "did you mean " + meant + "?"
	}
	in.report(at, "is not a field of %s %s, so %s; %s", in.object.APIVersion(), in.object.Kind(), outcome, remedy)
}

// decoded returns fields as Kubernetes' libraries expect them, with int64 and float64 for numbers.
func decoded(fields kube.Fields) (out kube.Fields, err error) {
	data, err := json.Marshal(fields)
	if err == nil {
		err = utiljson.Unmarshal(data, &out)
	}
	return out, err
}

func kindOf(object kube.Object) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(object.APIVersion(), object.Kind())
}
