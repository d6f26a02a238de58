package addon

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/format/kube"
)

// helmSpec is the part of a HelmChart or a HelmChartConfig that gives values.
type helmSpec struct {
	content string
	values  kube.Fields
	secrets []secretRef
	// set is empty for a HelmChartConfig, which has no such field.
	set map[string]setValue
}

// secretRef is one item of valuesSecrets.
type secretRef struct {
	Name string   `json:"name"`
	Keys []string `json:"keys"`
	// Optional is what the Helm controller makes of ignoreUpdates, besides ignoring them.
	Optional bool `json:"ignoreUpdates"`
}

// setValue is one value of spec.set.
type setValue struct {
	text      string
	isInteger bool
}

// readSpec refuses the fields that the API server or the Helm controller would. Its errors quote no value.
func readSpec(o kube.Object) (spec helmSpec, err error) {
	var ok bool
	if spec.content, ok = optional[string](o, "valuesContent"); !ok {
		return spec, fmt.Errorf("%s: spec.valuesContent must be text, or the cluster refuses it; write `valuesContent: |` above the values", o)
	}
	if spec.values, ok = optional[kube.Fields](o, "values"); !ok {
		return spec, fmt.Errorf("%s: spec.values must be a map; give text as valuesContent", o)
	}
	encoded, err := json.Marshal(o.Get("spec", "valuesSecrets"))
	unnamed := func(ref secretRef) bool { return ref.Name == "" && len(ref.Keys) > 0 }
	if err != nil || json.Unmarshal(encoded, &spec.secrets) != nil || slices.ContainsFunc(spec.secrets, unnamed) {
		return spec, fmt.Errorf("%s: spec.valuesSecrets must be a list such as [{name: app-values, keys: [values.yaml]}]; correct it", o)
	}
	if isHelmChart(o) {
		spec.set, err = readSet(o)
	}
	return spec, err
}

// optional returns a field of the spec. ok is false if it is present with another type.
func optional[T any](o kube.Object, field string) (value T, ok bool) {
	value, ok = o.Get("spec", field).(T)
	return value, ok || o.Get("spec", field) == nil
}

func readSet(o kube.Object) (map[string]setValue, error) {
	fields, ok := optional[kube.Fields](o, "set")
	if !ok {
		return nil, fmt.Errorf("%s: spec.set must be a map such as {image.tag: v2}; correct it", o)
	}
	set := map[string]setValue{}
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		value, wrong := readSetValue(fields[key])
		if wrong != "" {
			errs = append(errs, fmt.Errorf("%s: spec.set holds only strings and integers, and %.80q is %s", o, key, wrong))
		}
		set[key] = value
	}
	return set, errors.Join(errs...)
}

// readSetValue returns the value, or else what is wrong with it and the remedy.
func readSetValue(value any) (_ setValue, wrong string) {
	const never = ", so the cluster would never install this chart; "
	switch value := value.(type) {
	case string:
		return setValue{text: value}, ""
	case json.Number:
		// The Helm controller decodes an integer into 32 bits.
		if _, err := strconv.ParseInt(value.String(), 10, 32); err != nil {
			return setValue{}, "a fraction or too large" + never + "quote it to give a string, or move it to valuesContent"
		}
		return setValue{value.String(), true}, ""
	case bool:
		return setValue{}, "a boolean" + never + `write "true" or "false" in quotes, which Helm reads as a boolean`
	case nil:
		return setValue{}, `empty, so Helm would not get it; write "null" in quotes to remove the chart's default, or "" for an empty string`
	case []any:
		return setValue{}, "a list" + never + "write each item under a key such as args[0], or move it to valuesContent"
	}
	return setValue{}, "a map" + never + "join its keys with dots, as in image.tag, or move it to valuesContent"
}

// inject writes the cluster's settings into the set of a HelmChart, as RKE2 does.
func (s helmSpec) inject(settings map[string]string) {
	for key, text := range settings {
		if s.set[key].text != text {
			s.set[key] = setValue{text: text}
		}
	}
}

// comma matches a comma with the backslashes before it.
var comma = regexp.MustCompile(`\\*,`)

// arguments returns spec.set as it reaches Helm. The controller escapes each comma in a string, so {a,b} is a list of
// one item. The kubelet then expands $$ and $(VARIABLE) in the Job's arguments; the Job's shell changes nothing.
func (s helmSpec) arguments(helmChart Placed) []chart.Setting {
	kubelet := strings.NewReplacer("$$", "$", "$(NAME)", helmChart.Name(), "$(CHART_NAMESPACE)", helmChart.In,
		"$(TARGET_NAMESPACE)", targetNamespace(helmChart), "$(VERSION)", helmChart.Text("spec", "version"))
	var settings []chart.Setting
	for _, key := range slices.Sorted(maps.Keys(s.set)) {
		value := s.set[key]
		escaped := comma.ReplaceAllStringFunc(value.text, func(match string) string {
			if isEscaped := len(match)%2 == 0; isEscaped {
				return match
			}
			return `\` + match
		})
		typed := value.isInteger || slices.Contains([]string{"true", "false", "null"}, strings.ToLower(value.text))
		settings = append(settings, chart.Setting{Key: kubelet.Replace(key), Value: kubelet.Replace(escaped), Typed: typed})
	}
	return settings
}

func targetNamespace(helmChart Placed) string {
	return cmp.Or(helmChart.Text("spec", "targetNamespace"), helmChart.In)
}
