package deploy

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/rancher/wrangler/v3/pkg/objectset"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// parse returns the objects of a manifest. One that holds only comments has none.
func parse(text []byte) (*objectset.ObjectSet, error) {
	set := objectset.NewObjectSet()
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		var document json.RawMessage
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return set, nil
		} else if err != nil {
			return nil, err
		}
		if len(document) == 0 || string(document) == "null" {
			continue
		}
		object, err := runtime.Decode(unstructured.UnstructuredJSONScheme, document)
		if err != nil {
			return nil, err
		}
		list, isList := object.(*unstructured.UnstructuredList)
		if !isList {
			set.Add(object)
			continue
		}
		for i := range list.Items {
			set.Add(&list.Items[i])
		}
	}
}

// formatKinds writes the value of kindsAnnotation, such as "/v1, Kind=Secret;apps/v1, Kind=Deployment".
func formatKinds(kinds []schema.GroupVersionKind) string {
	var texts []string
	for _, kind := range kinds {
		texts = append(texts, kind.String())
	}
	return strings.Join(texts, ";")
}

func parseKinds(annotation string) (kinds []schema.GroupVersionKind) {
	for text := range strings.SplitSeq(annotation, ";") {
		if apiVersion, kind, found := strings.Cut(text, ", Kind="); found {
			kinds = append(kinds, schema.FromAPIVersionAndKind(apiVersion, kind))
		}
	}
	return kinds
}
