package chart

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	helm "helm.sh/helm/v4/pkg/chart/v2"
)

// Sketch is what can be learned of a chart that lacks values which it insists on.
type Sketch struct {
	// Files has only the CRDs if the templates fail for another reason too.
	Files []File
	// Missing has the sorted paths, such as config.address, of the values that a schema or a template asks for. It
	// leaves out those that a template reaches through a variable or `with`.
	Missing []string
}

// Sketch renders the chart with `required`, `fail` and its schemas only taking notes. `required` returns standIn for
// a value that is missing.
func (c *Chart) Sketch(r Release, standIn string) (s Sketch) {
	loaded, values, err := c.configure(r)
	if err != nil {
		return s
	}
	// A scope comes with an error if it only breaks a schema.
	scope, _ := r.scope(loaded, values)
	if scope == nil {
		return s
	}
	raised := map[string]bool{}
	texts, _ := r.execute(loaded, scope, r.withHelmsFuncs(template.FuncMap{
		"fail": func(message string) string {
			raised[message] = true
			return ""
		},
		"required": func(message string, value any) any {
			if value != nil && value != "" {
				return value
			}
			raised[message] = true
			return standIn
		},
	}))
	for _, path := range missing(loaded, coalescer{r.helm()}.chart(loaded, values), raised) {
		if len(path) > 0 && !strings.Contains(strings.Join(path, ""), ".") {
			s.Missing = append(s.Missing, strings.Join(path, "."))
		}
	}
	slices.Sort(s.Missing)
	return Sketch{Files: manifests(loaded, texts), Missing: slices.Compact(s.Missing)}
}

const (
	messagePattern = `"(?P<message>[^"\\]*)"`
	valuePattern   = `\$?\.Values\.(?P<path>[\w.]+)`
)

// demands match the usual ways in which a template insists on a value.
var demands = []*regexp.Regexp{
	regexp.MustCompile(`\brequired\s+` + messagePattern + `\s+` + valuePattern),
	regexp.MustCompile(valuePattern + `\s*\|\s*required\s+` + messagePattern),
	regexp.MustCompile(`\bif\s+(?:not|empty)\s+` + valuePattern + `\s*-?}}\s*{{-?\s*fail\s+` + messagePattern),
}

// missing returns the paths of the values that a chart and its subcharts lack. raised has the messages with which the
// templates would have stopped, which tell a demand that applies from one in a part that is turned off.
func missing(c *helm.Chart, values map[string]any, raised map[string]bool) (paths [][]string) {
	if schema, _, _ := compileSchema(c.Schema); schema != nil {
		if invalid, ok := errors.AsType[*jsonschema.ValidationError](validate(schema, values)); ok {
			paths = violatedPaths(invalid)
		}
	}
	for _, file := range c.Templates {
		for _, demand := range demands {
			for _, match := range demand.FindAllStringSubmatch(string(file.Data), -1) {
				path := strings.Split(match[demand.SubexpIndex("path")], ".")
				if raised[match[demand.SubexpIndex("message")]] && isBlank(values, path) {
					paths = append(paths, path)
				}
			}
		}
	}
	for _, sub := range c.Dependencies() {
		inner, _ := values[sub.Name()].(map[string]any)
		for _, path := range missing(sub, inner, raised) {
			if len(path) > 0 && path[0] != "global" {
				path = slices.Concat([]string{sub.Name()}, path)
			}
			paths = append(paths, path)
		}
	}
	return paths
}

func isBlank(value any, path []string) bool {
	for _, key := range path {
		inner, _ := value.(map[string]any)
		value = inner[key]
	}
	list, isList := value.([]any)
	return value == nil || value == "" || isList && len(list) == 0
}

// violatedPaths stops at a choice such as anyOf, since no single one of its branches has to be met.
func violatedPaths(invalid *jsonschema.ValidationError) (paths [][]string) {
	switch cause := invalid.ErrorKind.(type) {
	case *kind.Required:
		for _, key := range cause.Missing {
			paths = append(paths, slices.Concat(invalid.InstanceLocation, []string{key}))
		}
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, inner := range invalid.Causes {
			paths = append(paths, violatedPaths(inner)...)
		}
	default:
		paths = append(paths, invalid.InstanceLocation)
	}
	return paths
}
