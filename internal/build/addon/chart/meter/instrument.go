package meter

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"
)

// These name the functions through which an instrumented template reports.
const (
	hookEnter  = "bundlerEnter"
	hookLeave  = "bundlerLeave"
	hookBlock  = "bundlerBlock"
	hookPrint  = "bundlerPrint"
	hookRead   = "bundlerRead"
	hookEncode = "bundlerEncode"
	hookParse  = "bundlerParse"
	hookMade   = "bundlerMade"
	hookRange  = "bundlerRange"
	hookTpl    = "bundlerTpl"
)

const (
	// tplName stands for the text that tpl is given, among the names of templates.
	tplName = "tpl"
	// topName keeps the top level of a file apart from whatever it defines.
	topName = "\x00"

	callSteps = 5
	// A method such as .Files.Glob may look at every file of the chart.
	methodSteps = 50
	// A call of tpl copies every function, and then every template.
	tplSteps = 500
)

// argumentHooks covers the functions that cannot be replaced, because Helm or text/template does not export them.
// Each hook is given the function's first argument, or for a comparison all of them.
var argumentHooks = map[string]string{
	"toYaml": hookEncode, "mustToYaml": hookEncode, "toYamlPretty": hookEncode,
	"toJson": hookEncode, "mustToJson": hookEncode, "toToml": hookEncode, "mustToToml": hookEncode,
	"fromYaml": hookParse, "fromYamlArray": hookParse, "fromJson": hookParse, "fromJsonArray": hookParse, "fromToml": hookParse,
	"eq": hookRead, "ne": hookRead, "tpl": hookTpl,
}

// hooks pass values as reflect.Value, which text/template hands through unchanged, even a missing one.
func (m *Meter) hooks() template.FuncMap {
	passing := func(observe func(reflect.Value)) func(reflect.Value) reflect.Value {
		return func(v reflect.Value) reflect.Value {
			observe(v)
			return v
		}
	}
	return template.FuncMap{
		hookEnter: m.enter,
		hookLeave: m.leave,
		hookBlock: func(steps, text int64) string {
			m.work(steps)
			m.write(text)
			return ""
		},
		hookPrint:  passing(func(v reflect.Value) { m.write(m.read(v).text) }),
		hookRead:   passing(func(v reflect.Value) { m.read(v) }),
		hookEncode: passing(m.encode),
		hookParse:  passing(m.parse),
		hookMade:   passing(m.made),
		hookRange:  passing(m.sortKeys),
		hookTpl:    m.tpl,
	}
}

func (m *Meter) tpl(text reflect.Value) reflect.Value {
	m.work(tplSteps + m.templates/2)
	if text.Kind() == reflect.Interface {
		text = text.Elem()
	}
	if text.Kind() != reflect.String {
		return text
	}
	source := text.String()
	m.work(int64(len(source)) / 8)
	if !strings.Contains(source, "{{") {
		m.write(int64(len(source)))
		return text
	}
	if _, known := m.sources[source]; !known {
		// The parser needs about this much memory for an action.
		m.build(int64(2*len(source) + 512*strings.Count(source, "{{")))
		m.sources[source], _ = instrument(tplName, source)
	}
	return reflect.ValueOf(m.sources[source])
}

// Instrument returns a source that writes the same as the named file, and needs Funcs. Its errors have other positions.
func (m *Meter) Instrument(name string, source []byte) []byte {
	text, templates := instrument(name, string(source))
	m.templates += int64(templates)
	return []byte(text)
}

// instrument also counts the templates in source. It returns one that does not parse as it is, for Helm to reject.
func instrument(name, source string) (string, int) {
	top, trees := parse.New(topName), map[string]*parse.Tree{}
	top.Mode = parse.SkipFuncCheck
	if _, err := top.Parse(source, "", "", trees); err != nil {
		return source, 0
	}
	var p printer
	for _, defined := range slices.Sorted(maps.Keys(trees)) {
		if defined == topName {
			p.template(name, trees[defined].Root)
			continue
		}
		fmt.Fprintf(&p, "{{define %q}}", defined)
		p.template(defined, trees[defined].Root)
		p.WriteString("{{end}}")
	}
	return p.String(), len(trees)
}
