package yamldoc

import "encoding/json"

// schema is the part of JSON Schema draft 7 that editors act on.
type schema struct {
	Dialect           string             `json:"$schema,omitempty"`
	Title             string             `json:"title,omitempty"`
	Description       string             `json:"description,omitempty"`
	Type              []string           `json:"type,omitempty"`
	Examples          []string           `json:"examples,omitempty"`
	AnyOf             []*schema          `json:"anyOf,omitempty"`
	Items             *schema            `json:"items,omitempty"`
	Properties        map[string]*schema `json:"properties,omitempty"`
	PatternProperties map[string]*schema `json:"patternProperties,omitempty"`
	Additional        any                `json:"additionalProperties,omitempty"`
}

// JSONSchema describes the shape for editors. No key is required, since any may come from a merged document.
func (s *Shape) JSONSchema(title string) ([]byte, error) {
	root := s.schema()
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", title
	data, err := json.MarshalIndent(root, "", "  ")
	return append(data, '\n'), err
}

func (s *Shape) schema() *schema {
	out := &schema{Description: s.Doc, Examples: s.Choices, Type: []string{"object", "null"}}
	switch s.Type {
	case Text:
		out.Type = []string{"string", "number", "boolean", "null"}
	case Boolean:
		out.Type = []string{"boolean", "null"}
	case Integer:
		out.Type = []string{"integer", "null"}
	case List:
		item := s.Item.schema()
		out.Type, out.AnyOf = nil, []*schema{{Type: []string{"array"}, Items: item}, item}
	case Map:
		out.Additional = s.Item.schema()
	case Object:
		out.Additional = false
		out.Properties, out.PatternProperties = map[string]*schema{}, map[string]*schema{"^" + extension: {}}
		for _, field := range s.Fields {
			out.Properties[field.Key] = field.schema()
		}
	case Free:
	}
	if s.Short {
		out.Type = append(out.Type, "string")
		if s.Type == Map {
			out.Type = append(out.Type, "array")
		}
	}
	return out
}
