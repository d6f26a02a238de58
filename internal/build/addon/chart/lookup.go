package chart

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/json"
)

// lookup implements the template function of that name, as if the cluster held only the objects in r.Lookup.
func (r Release) lookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	items := []any{}
	for _, object := range r.Lookup {
		metadata, _ := object["metadata"].(map[string]any)
		within, _ := metadata["namespace"].(string)
		reached := within == "" || within == namespace || namespace == "" && name == ""
		if object["apiVersion"] != apiVersion || object["kind"] != kind || !reached || name != "" && metadata["name"] != name {
			continue
		}
		// Return a deep copy, because a template may modify it.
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
