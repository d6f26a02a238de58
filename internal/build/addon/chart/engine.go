package chart

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/bundler/bundler/internal/build/addon/chart/meter"
)

// execute runs the chart's templates, and returns their output by path.
func (r Release) execute(loaded *helm.Chart, scope common.Values, funcs template.FuncMap) (map[string]string, error) {
	return r.executeWith(meter.New(r.Run.context()), loaded, scope, funcs)
}

func (r Release) executeWith(m *meter.Meter, loaded *helm.Chart, scope common.Values, funcs template.FuncMap) (map[string]string, error) {
	custom := template.FuncMap{"lookup": r.lookup}
	maps.Copy(custom, funcs)
	run := func(scope common.Values) (map[string]string, error) {
		return engine.Engine{CustomTemplateFuncs: m.Funcs(custom)}.RenderWithContext(context.Background(), loaded, scope)
	}
	restore := instrument(m, loaded)
	texts, err := run(withOwnValues(scope))
	restore()
	// The render is known to end, so the chart's own templates can run. Only they give an error its true position.
	if m.Err() == nil && (err != nil || m.Rehearsed()) {
		m = m.Replay()
		texts, err = run(scope)
	}
	switch _, exceeded := errors.AsType[*meter.Exceeded](m.Err()); {
	case exceeded:
		return nil, fmt.Errorf("%w: %w; look for a loop or a recursion that does not stop, or a count in the add-on's values that is too large", ErrEndless, m.Err())
	case m.Err() != nil:
		return nil, m.Err()
	case err != nil:
		return nil, fmt.Errorf("cannot be rendered: %w\n%s", err, remedies(loaded))
	}
	return texts, nil
}

// ErrEndless is wrapped by the error for a chart that is over a limit on the work of rendering it.
var ErrEndless = errors.New("does not finish rendering within the limits")

// instrument makes the templates of the chart and its subcharts report to m, until restore is called.
func instrument(m *meter.Meter, loaded *helm.Chart) (restore func()) {
	originals := map[*helm.Chart][]*common.File{}
	for _, c := range withSubcharts(loaded) {
		// The aliases of a subchart share its list of templates, so the list is replaced rather than changed.
		if _, done := originals[c]; done {
			continue
		}
		originals[c], c.Templates = c.Templates, nil
		for _, file := range originals[c] {
			source := m.Instrument(path.Join(c.ChartFullPath(), file.Name), file.Data)
			c.Templates = append(c.Templates, &common.File{Name: file.Name, Data: source})
		}
	}
	return func() {
		for c, templates := range originals {
			c.Templates = templates
		}
	}
}

// withOwnValues copies the dicts in scope, which a template may change. Those that were one and the same stay so.
func withOwnValues(scope common.Values) common.Values {
	return dictCopier{}.dict(scope)
}

// dictCopier holds the copy of each dict, by its address.
type dictCopier map[uintptr]map[string]any

func (copies dictCopier) dict(original map[string]any) map[string]any {
	address := reflect.ValueOf(original).Pointer()
	if _, done := copies[address]; !done {
		copies[address] = maps.Clone(original)
		for key, value := range original {
			copies[address][key] = copies.value(value)
		}
	}
	return copies[address]
}

func (copies dictCopier) value(original any) any {
	switch original := original.(type) {
	case common.Values:
		return common.Values(copies.dict(original))
	case map[string]any:
		return copies.dict(original)
	case []any:
		items := slices.Clone(original)
		for i, item := range original {
			items[i] = copies.value(item)
		}
		return items
	}
	return original
}

func remedies(loaded *helm.Chart) string {
	uses := func(word string) bool {
		return slices.ContainsFunc(withSubcharts(loaded), func(c *helm.Chart) bool {
			return slices.ContainsFunc(c.Templates, func(f *common.File) bool { return bytes.Contains(f.Data, []byte(word)) })
		})
	}
	text := "check the add-on's values"
	if uses("lookup ") {
		text += "; the chart reads the cluster, so list the objects that it expects under `lookup`"
	}
	if uses(".APIVersions") {
		text += "; the chart asks for APIs, so list those that no add-on provides under `apiVersions`"
	}
	return text
}
