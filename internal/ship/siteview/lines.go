package siteview

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/build/secret"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

// decode returns nil for an add-on without values. site.Decode has checked that any others are a map.
func decode(values json.RawMessage) (decoded map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(values))
	decoder.UseNumber()
	_ = decoder.Decode(&decoded)
	return decoded
}

// walk visits each value that is not a map with keys, in order. A list counts as one value, since it replaces another whole.
func walk(values map[string]any, keys []string, visit func(parent map[string]any, keys []string)) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if inner, _ := values[key].(map[string]any); len(inner) > 0 {
			walk(inner, append(keys, key), visit)
		} else {
			visit(values, append(keys, key))
		}
	}
}

// Line is one setting or value as text. Text is never empty.
type Line struct {
	Name, Text string
	// Secret means that Text is for comparing, and must not be printed.
	Secret bool
}

// Shown returns Text, unless that is a secret.
func (l Line) Shown() string {
	if l.Secret {
		return Hidden
	}
	return l.Text
}

// Settings lists RKE2's settings by key, each name after prefix. Those in unset are null.
func Settings(prefix string, config rke2.Config, unset ...string) (lines []Line) {
	for key, value := range config {
		text := value.Text()
		if value.List {
			text = asJSON(value.Items)
		} else if text == "" || text == "null" {
			text = strconv.Quote(text)
		}
		lines = append(lines, Line{prefix + key, text, secret.InSetting(key, value.Items)})
	}
	for _, key := range unset {
		lines = append(lines, Line{Name: prefix + key, Text: "null"})
	}
	slices.SortFunc(lines, func(a, b Line) int { return strings.Compare(a.Name, b.Name) })
	return lines
}

var plainKey = regexp.MustCompile(`^[-\w]+$`)

// Values lists a site's values by add-on and path, as in "kube-vip: config.address". Each is JSON, so that 1 and "1" differ.
func Values(s *site.Site) (lines []Line) {
	for _, name := range slices.Sorted(maps.Keys(s.Addons)) {
		walk(decode(s.Addons[name].Values), nil, func(parent map[string]any, keys []string) {
			path := slices.Clone(keys)
			for i, key := range path {
				if !plainKey.MatchString(key) {
					path[i] = strconv.Quote(key)
				}
			}
			value := parent[keys[len(keys)-1]]
			lines = append(lines, Line{name + ": " + strings.Join(path, "."), asJSON(value), secret.InValue(keys, value)})
		})
	}
	return lines
}

func asJSON[T any](value T) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was decoded from JSON
	return strings.TrimSuffix(text.String(), "\n")
}

// Destination says where a node puts a declared secret.
func Destination(s secretspec.Secret) string {
	switch {
	case s.Key != nil:
		return "the key " + s.Key.Key + " of the Secret " + s.Key.Namespace + "/" + s.Key.Name
	case s.ValuesFor != "":
		return "values for " + s.ValuesFor
	case s.Role != "":
		return "the file " + s.Path + " on " + string(s.Role) + "s"
	}
	return "the file " + s.Path
}
