package yamldoc

import "encoding/json"

// schema is the part of JSON Schema draft 7 that editors act on.
type schema struct {
	Dialect           string             `json:"$schema,omitempty"`
	Ref               string             `json:"$ref,omitempty"`
	Title             string             `json:"title,omitempty"`
	Description       string             `json:"description,omitempty"`
	Type              []string           `json:"type,omitempty"`
	Examples          []string           `json:"examples,omitempty"`
	AnyOf             []*schema          `json:"anyOf,omitempty"`
	Items             *schema            `json:"items,omitempty"`
	Properties        map[string]*schema `json:"properties,omitempty"`
	PatternProperties map[string]*schema `json:"patternProperties,omitempty"`
	Additional        any                `json:"additionalProperties,omitempty"`
	Definitions       map[string]*schema `json:"definitions,omitempty"`
}

// JSONSchema describes the shape for editors. No key is required, since any may come from a merged document.
func (s *Shape) JSONSchema(title string) ([]byte, error) {
	definitions := map[string]*schema{}
	root := s.schema(definitions)
	root.Definitions = definitions
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", title
	data, err := json.MarshalIndent(root, "", "  ")
	return append(data, '\n'), err
}

// schema adds each shared shape to definitions, and refers to it there.
func (s *Shape) schema(definitions map[string]*schema) *schema {
	out := &schema{Description: s.Doc, Examples: s.Choices, Type: []string{"object", "null"}}
	switch s.Type {
	case Text:
		out.Type = []string{"string", "number", "boolean", "null"}
	case Boolean:
		out.Type = []string{"boolean", "null"}
	case Integer:
		out.Type = []string{"integer", "null"}
	case List:
		item := s.Item.schema(definitions)
		out.Type, out.AnyOf = nil, []*schema{{Type: []string{"array"}, Items: item}, item}
	case Map:
		out.Additional = s.Item.schema(definitions)
	case Object:
		out.Additional = false
		out.Properties, out.PatternProperties = map[string]*schema{}, map[string]*schema{"^" + extension: {}}
		for _, field := range s.Fields {
			out.Properties[field.Key] = field.schema(definitions)
		}
	case Free:
	}
	if s.Short {
		out.Type = append(out.Type, "string")
		if s.Type == Map {
			out.Type = append(out.Type, "array")
		}
	}
	if s.Shared != "" {
		out.Description, definitions[s.Shared] = "", out
		return &schema{Ref: "#/definitions/" + s.Shared, Description: s.Doc, Type: out.Type}
	}
	return out
}
