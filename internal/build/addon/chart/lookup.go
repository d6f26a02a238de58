package chart

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/json"
)

// lookup answers the template function as an API server that held r.Lookup would.
func (r Release) lookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	items := []any{}
	for _, object := range r.Lookup {
		metadata, _ := object["metadata"].(map[string]any)
		within, _ := metadata["namespace"].(string)
		reached := within == "" || within == namespace || namespace == "" && name == ""
		if object["apiVersion"] != apiVersion || object["kind"] != kind || !reached || name != "" && metadata["name"] != name {
			continue
		}
		// A template may change what it is given.
		text, err := json.Marshal(object)
		if err != nil {
			return nil, err
		}
		var own map[string]any
		if err := json.Unmarshal(text, &own); err != nil || name != "" {
			return own, err
		}
		items = append(items, own)
	}
	if name != "" || len(items) == 0 && !slices.Contains(r.APIVersions, apiVersion) {
		return map[string]any{}, nil
	}
	return map[string]any{"apiVersion": apiVersion, "kind": kind + "List", "metadata": map[string]any{}, "items": items}, nil
}
