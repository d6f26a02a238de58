package secretspec

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/base/yamlout"
)

// Keys leads to a value through the maps that hold it.
type Keys []string

func (k Keys) String() string { return strings.Join(k, ".") }

// Need is a value that the build rendered the chart with a placeholder for, and that a site must supply.
type Need struct {
	Keys Keys `json:"keys"`
	// Text means that the placeholder is a string, so the value is one too, even if it looks like a number.
	Text bool `json:"text,omitempty"`
}

// NeedsOf lists the values of an example, without their content. A list and an empty map each count as one value.
func NeedsOf(example map[string]any) (needs []Need) {
	for _, key := range slices.Sorted(maps.Keys(example)) {
		inner, _ := example[key].(map[string]any)
		for _, need := range NeedsOf(inner) {
			needs = append(needs, Need{append([]string{key}, need.Keys...), need.Text})
		}
		if _, isText := example[key].(string); len(inner) == 0 && example[key] != nil {
			needs = append(needs, Need{[]string{key}, isText})
		}
	}
	return needs
}

// values returns the supplied values as one document of plain YAML, which every version of Helm reads alike.
func (s Secret) values(supplied []byte) ([]byte, error) {
	var report yamldoc.Report
	values := map[string]any{}
	for _, document := range yamldoc.ParseValues(documentName, supplied, &report) {
		if data := document.Data(); data != nil {
			s.keepText(document, data, nil)
			merge(values, data)
		}
	}
	if err := report.Err(); err != nil {
		return nil, fmt.Errorf("is not a YAML map of values%s; write it like a values file of Helm, with quotes around each password", near(err))
	}
	var lacking []string
	for _, need := range s.Needs {
		if at(values, need.Keys) == nil {
			lacking = append(lacking, need.Keys.String())
		}
	}
	if lacking != nil {
		return nil, fmt.Errorf("has no value for %s, which its example in the profile has; add that", words.List(lacking))
	}
	if key := ImageKey(values); key != "" {
		return nil, errors.New("sets " + key + ", which could make the chart ask for an image that the bundle lacks; move that to the values of the profile or the site")
	}
	for _, keys := range s.Switches {
		// A template takes any text for true.
		if value := at(values, keys); value != nil && value != false && value != "" {
			return nil, fmt.Errorf("turns on %s, which could make the chart ask for an image that the bundle lacks; move that to the values of the profile or the site", keys)
		}
	}
	if len(values) == 0 {
		return []byte("{}\n"), nil
	}
	return yamlout.Style{Quote: strconv.Quote}.Marshal(values), nil
}

// largestExact is the largest whole number that a template of Helm prints without an exponent.
const largestExact = 999_999

// amountKey matches a key whose number is a quantity or an ID of a user, which a chart's schema or Kubernetes may not
// take as text.
var amountKey = regexp.MustCompile(`^(max|min|runAs|fs)[A-Z_]|` +
	`(^|[-_])(size|bytes|limit|count|seconds|timeout|ttl|mode|ratio)$|(Size|Bytes|Limit|Count|Seconds|Ms|Timeout|TTL|Mode|Ratio)$`)

// keepText returns a decoded value in which a password such as 007 or 12345678 is text, which Helm leaves as it is.
func (s Secret) keepText(v yamldoc.Value, decoded any, keys []string) any {
	need := slices.IndexFunc(s.Needs, func(n Need) bool { return slices.Equal(n.Keys, keys) })
	switch decoded := decoded.(type) {
	case map[string]any:
		for key, inner := range v.Pairs() {
			decoded[key.Raw()] = s.keepText(inner, decoded[key.Raw()], append(slices.Clip(keys), key.Raw()))
		}
	case []any:
		// Items leaves out nulls.
		items := v.Items()
		for i, item := range decoded {
			if item != nil {
				decoded[i], items = s.keepText(items[0], item, append(slices.Clip(keys), "")), items[1:]
			}
		}
	case bool:
		if need >= 0 && s.Needs[need].Text {
			return v.Raw()
		}
	case int64, float64:
		whole, _ := decoded.(int64)
		wouldChange := fmt.Sprint(decoded) != v.Raw() || whole > largestExact
		if need >= 0 && s.Needs[need].Text || need < 0 && wouldChange && !amountKey.MatchString(keys[len(keys)-1]) {
			return v.Raw()
		}
	}
	return decoded
}

// merge lays over on base, as Helm does with the documents of a values file.
func merge(base, over map[string]any) {
	for key, value := range over {
		inner, isMap := value.(map[string]any)
		if below, wasMap := base[key].(map[string]any); isMap && wasMap {
			merge(below, inner)
		} else {
			base[key] = value
		}
	}
}

func at(value any, keys []string) any {
	for _, key := range keys {
		fields, _ := value.(map[string]any)
		value = fields[key]
	}
	return value
}
