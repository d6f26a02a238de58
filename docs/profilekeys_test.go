package docs_test

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/spec/profile"
)

const profileKeysIntro = `# Profile keys

This page lists every key of a profile, from [the JSON Schema](../profile.schema.json). [Profile rules](profile.md) and
[Add-on rules](addons.md) explain how the keys work together. Wherever a list is expected, you may write a single item.
[Node networks](networks.md) has the keys beneath a network in the cluster section.
`

func TestTheProfileKeysPageIsCurrent(t *testing.T) {
	data, err := profile.Schema()
	if err != nil {
		t.Fatal(err)
	}
	var root schema
	if err := json.Unmarshal(data, &root); err != nil {
		t.Fatal(err)
	}
	checkGenerated(t, "reference/profile-keys.md", profileKeysPage(&root))
}

// schema is the part of JSON Schema that the profile's schema uses.
type schema struct {
	Description          string
	Type, Examples       []string
	AnyOf                []*schema
	Items                *schema
	Properties           map[string]*schema
	AdditionalProperties json.RawMessage
}

// item returns the schema of a list's items, or nil if s is not a list. A list is an array or any one of its items.
func (s *schema) item() *schema {
	if len(s.AnyOf) == 0 {
		return nil
	}
	return s.AnyOf[0].Items
}

// fields returns the keys beneath s, and what stands between the name of s and theirs.
func (s *schema) fields() (keys map[string]*schema, separator string) {
	if item := s.item(); item != nil {
		return item.Properties, "[]."
	}
	// additionalProperties is a schema for a map with names of the user's choice, and false otherwise.
	var value schema
	if json.Unmarshal(s.AdditionalProperties, &value) == nil {
		return value.Properties, ".*."
	}
	return s.Properties, "."
}

func (s *schema) typeName() string {
	switch {
	case s.item() != nil:
		return "list of " + s.item().typeName()
	case s.Type[0] != "object":
		return s.Type[0]
	case slices.Contains(s.Type, "string"):
		return "string or map"
	default:
		return "map"
	}
}

func profileKeysPage(root *schema) string {
	head := tableHead("Key", "Type", "Meaning")
	top, sections := "\n## Top level\n"+head, ""
	for _, name := range slices.Sorted(maps.Keys(root.Properties)) {
		key := root.Properties[name]
		fields, _ := key.fields()
		if len(fields) == 0 {
			top += keyRow(name, key)
			continue
		}
		sections += "\n## " + name + "\n\n" + escape(key.Description) + "\n" + head + rowsBeneath(name, key)
	}
	return profileKeysIntro + top + sections
}

func rowsBeneath(path string, parent *schema) string {
	var rows string
	fields, separator := parent.fields()
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		rows += keyRow(path+separator+name, fields[name]) + rowsBeneath(path+separator+name, fields[name])
	}
	return rows
}

func keyRow(path string, key *schema) string {
	meaning, examples := escape(key.Description), key.Examples
	if item := key.item(); item != nil {
		examples = item.Examples
	}
	if len(examples) > 0 {
		meaning += " Values include " + codeList(examples) + "."
	}
	return tableRow("`"+path+"`", key.typeName(), meaning)
}
