package airgap

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
)

// selector is a Kubernetes label selector.
type selector struct {
	MatchLabels      map[string]string `json:"matchLabels,omitempty"`
	MatchExpressions []struct {
		Key      string   `json:"key"`
		Operator string   `json:"operator"`
		Values   []string `json:"values,omitempty"`
	} `json:"matchExpressions,omitempty"`
}

func isProvider(object kube.Object) bool {
	return object.Group() == "turtles-capi.cattle.io" && object.Kind() == "CAPIProvider" ||
		object.Group() == "operator.cluster.x-k8s.io" && strings.HasSuffix(object.Kind(), "Provider")
}

func provider(object kube.Object, configMaps []kube.Object) string {
	if !isProvider(object) {
		return ""
	}
	value := object.Get("spec", "fetchConfig", "selector")
	if value == nil {
		return "would download its manifests at the site, because it has no spec.fetchConfig.selector; select a ConfigMap that holds them, or turn the provider off"
	}
	var wanted selector
	text, err := json.Marshal(value)
	if err != nil || json.Unmarshal(text, &wanted) != nil || len(wanted.MatchLabels)+len(wanted.MatchExpressions) == 0 {
		return "has a spec.fetchConfig.selector that names no labels; write it as {matchLabels: {name: value}}"
	}
	if slices.ContainsFunc(configMaps, wanted.matches) {
		return ""
	}
	return "selects its manifests with " + string(text) + ", which matches no ConfigMap of any add-on; add the add-on that holds them, or correct the labels"
}

func (s selector) matches(object kube.Object) bool {
	labels, _ := object.Get("metadata", "labels").(kube.Fields)
	for key, value := range s.MatchLabels {
		if labels[key] != value {
			return false
		}
	}
	for _, rule := range s.MatchExpressions {
		value, exists := labels[rule.Key].(string)
		listed := exists && slices.Contains(rule.Values, value)
		holds := map[string]bool{"In": listed, "NotIn": !listed, "Exists": exists, "DoesNotExist": !exists}
		if !holds[rule.Operator] {
			return false
		}
	}
	return true
}
