package chart

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	helm "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/spec/profile"
)

// Settle returns values in which each Numeral is a number if the chart takes one there, and otherwise its text. It also
// returns the Numerals that stay text.
func (c *Chart) Settle(values profile.Values) (settled profile.Values, texts []yamldoc.Numeral) {
	if !hasNumeral(values) {
		return values, nil
	}
	var root slot
	// Render reports why a chart cannot be configured.
	if loaded, _, err := c.configure(Release{Values: values}); err == nil {
		root.enter(loaded)
		root.inImages = keysInImages(loaded)
	}
	return root.settle(values, &texts).(table), texts
}

func hasNumeral(value any) bool {
	switch value := value.(type) {
	case table:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), hasNumeral)
	case []any:
		return slices.ContainsFunc(value, hasNumeral)
	}
	return isOf[yamldoc.Numeral](value)
}

// slot is what a chart and its subcharts say about one place in the values.
type slot struct {
	defaults []any
	schemas  []*jsonschema.Schema
	// charts are those whose values start here.
	charts []*helm.Chart
	// key is the last key of the place, and inImages is the result of keysInImages.
	key      string
	inImages map[string]bool
}

// printedKey matches an action that prints a value as it is, and captures the value's last key.
var printedKey = regexp.MustCompile(`\{\{-?\s*[$.][\w.]*?(\w+)\s*(?:\|\s*(?:default|toString|quote)\b[^}]*|-)?\}\}`)

// keysInImages returns the keys whose values a template prints as they are, on a line that names an image.
func keysInImages(loaded *helm.Chart) map[string]bool {
	keys := map[string]bool{}
	for _, c := range withSubcharts(loaded) {
		for _, file := range c.Templates {
			for line := range strings.Lines(string(file.Data)) {
				if !strings.Contains(strings.ToLower(line), "image") {
					continue
				}
				for _, match := range printedKey.FindAllStringSubmatch(line, -1) {
					keys[match[1]] = true
				}
			}
		}
	}
	return keys
}

func (s *slot) enter(c *helm.Chart) {
	s.defaults, s.charts = append(s.defaults, c.Values), append(s.charts, c)
	// Render reports a schema that does not compile.
	schema, _, _ := compileSchema(c.Schema)
	s.addSchemas(schema)
}

// addSchemas adds each schema that is not nil, with those that it refers to or combines.
func (s *slot) addSchemas(schemas ...*jsonschema.Schema) {
	for _, schema := range schemas {
		if schema != nil && !slices.Contains(s.schemas, schema) {
			s.schemas = append(s.schemas, schema)
			s.addSchemas(slices.Concat(schema.AllOf, schema.AnyOf, schema.OneOf)...)
			s.addSchemas(schema.Ref, schema.Then, schema.Else)
		}
	}
}

// field returns the slot of a key in the map at s.
func (s slot) field(key string) slot {
	inner := slot{key: key, inImages: s.inImages}
	for _, value := range s.defaults {
		if defaults, _ := value.(table); defaults[key] != nil {
			inner.defaults = append(inner.defaults, defaults[key])
		}
	}
	for _, schema := range s.schemas {
		matched := schema.Properties[key] != nil
		inner.addSchemas(schema.Properties[key])
		for pattern, property := range schema.PatternProperties {
			if pattern.MatchString(key) {
				matched = true
				inner.addSchemas(property)
			}
		}
		if other, ok := schema.AdditionalProperties.(*jsonschema.Schema); ok && !matched {
			inner.addSchemas(other)
		}
	}
	for _, c := range s.charts {
		for _, sub := range c.Dependencies() {
			if sub.Name() == key {
				inner.enter(sub)
			} else if key == "global" {
				var own slot
				own.enter(sub)
				own = own.field(key)
				inner.defaults = append(inner.defaults, own.defaults...)
				inner.addSchemas(own.schemas...)
			}
		}
	}
	return inner
}

// item returns the slot of any item in the list at s.
func (s slot) item() (inner slot) {
	for _, value := range s.defaults {
		items, _ := value.([]any)
		inner.defaults = append(inner.defaults, items...)
	}
	for _, schema := range s.schemas {
		each, _ := schema.Items.(*jsonschema.Schema)
		tuple, _ := schema.Items.([]*jsonschema.Schema)
		inner.addSchemas(slices.Concat(tuple, schema.PrefixItems)...)
		inner.addSchemas(each, schema.Items2020)
	}
	return inner
}

// settle returns a copy of value, which is at s, without Numerals.
func (s slot) settle(value any, texts *[]yamldoc.Numeral) any {
	switch value := value.(type) {
	case table:
		settled := make(table, len(value))
		for _, name := range slices.Sorted(maps.Keys(value)) {
			settled[name] = s.field(name).settle(value[name], texts)
		}
		return settled
	case []any:
		settled, each := make([]any, len(value)), s.item()
		for i, item := range value {
			settled[i] = each.settle(item, texts)
		}
		return settled
	case yamldoc.Numeral:
		if s.takesNumber(value) {
			return value.Number
		}
		*texts = append(*texts, value)
		return value.Text
	}
	return value
}

// takesNumber follows the schemas if they allow only one of a number and a string, then the defaults, and then the looks
// of the numeral.
func (s slot) takesNumber(numeral yamldoc.Numeral) bool {
	var number, text bool
	for _, schema := range s.schemas {
		if schema.Types != nil {
			types := schema.Types.ToStrings()
			number = number || slices.Contains(types, "number") || slices.Contains(types, "integer")
			text = text || slices.Contains(types, "string")
		}
		if schema.Enum != nil {
			text = text || slices.ContainsFunc(schema.Enum.Values, isOf[string])
			number = number || !slices.ContainsFunc(schema.Enum.Values, isOf[string])
		}
	}
	switch inImage := s.inImages[s.key]; {
	case number != text:
		return number
	case slices.ContainsFunc(s.defaults, isOf[float64]):
		// A default such as `version: 9.6` is only a version that its author left unquoted.
		return !numeral.NamesVersion() && (numeral.IsRound() || !inImage)
	default:
		return !slices.ContainsFunc(s.defaults, isOf[string]) && numeral.LooksLikeAmount() && !inImage
	}
}

func isOf[T any](value any) bool {
	_, is := value.(T)
	return is
}
