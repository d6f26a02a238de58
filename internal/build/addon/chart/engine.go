package chart

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"
)

// execute runs the chart's templates, and returns their output by path.
func (r Release) execute(loaded *helm.Chart, scope common.Values, funcs template.FuncMap) (map[string]string, error) {
	renderer := engine.Engine{CustomTemplateFuncs: template.FuncMap{"lookup": r.lookup}}
	maps.Copy(renderer.CustomTemplateFuncs, funcs)
	texts, err := renderer.RenderWithContext(context.Background(), loaded, scope)
	if err != nil {
		return nil, fmt.Errorf("cannot be rendered: %w\n%s", err, remedies(loaded))
	}
	return texts, nil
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
