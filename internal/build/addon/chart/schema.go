package chart

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	helm "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/bundler/bundler/internal/base/failure"
)

// schemaURL is the name that Helm gives a schema, against which references resolve.
const schemaURL = "file:///values.schema.json"

var schemaFile = regexp.MustCompile(anyChart + `values\.schema\.json$`)

// noLoader is a schema loader that refuses every external reference, and records that one was requested.
type noLoader struct{ asked bool }

func (l *noLoader) Load(string) (any, error) {
	l.asked = true
	return nil, errors.ErrUnsupported
}

// compileSchema also reports whether the schema has external references. If so, it omits them, and may return nil.
func compileSchema(text []byte) (schema *jsonschema.Schema, outside bool, err error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, false, err
	}
	var loader noLoader
	compile := func() (*jsonschema.Schema, error) {
		compiler := jsonschema.NewCompiler()
		compiler.UseLoader(&loader)
		if err := compiler.AddResource(schemaURL, document); err != nil {
			return nil, err
		}
		return compiler.Compile(schemaURL)
	}
	schema, err = compile()
	if !loader.asked {
		return schema, false, err
	}
	dropOutsideReferences(document)
	schema, _ = compile()
	return schema, true, nil
}

// dropOutsideReferences removes external references, and reports whether there were any. It also removes an enclosing
// oneOf, not or if, because a branch that matches everything would make those reject valid values.
func dropOutsideReferences(node any) (dropped bool) {
	switch node := node.(type) {
	case map[string]any:
		if ref, ok := node["$ref"].(string); ok && !strings.HasPrefix(ref, "#") {
			delete(node, "$ref")
			dropped = true
		}
		for key, child := range node {
			if dropOutsideReferences(child) {
				dropped = true
				if key == "oneOf" || key == "not" || key == "if" {
					delete(node, key)
				}
			}
		}
	case []any:
		for _, child := range node {
			dropped = dropOutsideReferences(child) || dropped
		}
	}
	return dropped
}

// outsideSchemas lists the schemas that Helm could not compile offline.
func (c *Chart) outsideSchemas() (names []string) {
	for _, name := range c.files.names() {
		if schemaFile.MatchString(name) {
			if _, outside, _ := compileSchema(c.files[name]); outside {
				names = append(names, name)
			}
		}
	}
	return names
}

func checkSchemas(c *helm.Chart, values map[string]any) error {
	if len(c.Schema) > 0 {
		schema, _, err := compileSchema(c.Schema)
		if err != nil {
			return failure.Input.Errorf("values.schema.json of %s is not a schema; correct the chart: %w", c.ChartFullPath(), err)
		}
		if schema != nil {
			if err := validate(schema, values); errors.Is(err, ErrEndless) {
				return failure.Input.Errorf("%w: values.schema.json of %s takes more than the limit of %d checks; simplify its references", err, c.ChartFullPath(), maxSchemaChecks)
			} else if err != nil {
				return failure.Input.Errorf("the values do not fit values.schema.json of %s; correct them:\n%s", c.ChartFullPath(), violations(err))
			}
		}
	}
	for _, sub := range c.Dependencies() {
		if inner, ok := values[sub.Name()].(map[string]any); ok {
			if err := checkSchemas(sub, inner); err != nil {
				return err
			}
		}
	}
	return nil
}

func violations(err error) string {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok || len(invalid.Causes) == 0 {
		return err.Error()
	}
	var lines []string
	for _, cause := range invalid.Causes {
		lines = append(lines, "  "+cause.Error())
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}
