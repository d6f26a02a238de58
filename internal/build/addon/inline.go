package addon

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func isInlineChart(o kube.Object) bool {
	return isHelmChart(o) && o.Text("spec", "chartContent") != ""
}

// inlineRenderer returns a renderer for a HelmChart's chartContent. overrides is merged over the resource's values.
func inlineRenderer(resource kube.Object, version rke2.Version, overrides profile.Values) (*renderer, error) {
	archive, err := base64.StdEncoding.DecodeString(resource.Text("spec", "chartContent"))
	if err != nil {
		return nil, fmt.Errorf("%s: chartContent: %w", resource, err)
	}
	loaded, err := chart.Load(archive)
	if err != nil {
		return nil, fmt.Errorf("%s: chartContent: %w", resource, err)
	}
	values, err := valuesOf(resource)
	return newRenderer(loaded, chart.Release{
		Name: resource.Name(), Namespace: cmp.Or(resource.Text("spec", "targetNamespace"), resource.Namespace(), "kube-system"),
		Values: profile.MergeValues(values, overrides), KubeVersion: version.Kubernetes(),
	}), err
}

// valuesOf reads the values of a HelmChart or a HelmChartConfig.
func valuesOf(resource kube.Object) (profile.Values, error) {
	var report yamldoc.Report
	var values profile.Values
	if root := yamldoc.Parse(resource.String()+" valuesContent", []byte(resource.Text("spec", "valuesContent")), &report); root != nil {
		values = yamldoc.Root(root, &report).Data()
	}
	structured, _ := resource.Get("spec", "values").(kube.Fields)
	values = profile.MergeValues(values, structured)
	set, _ := resource.Get("spec", "set").(kube.Fields)
	for _, path := range slices.Sorted(maps.Keys(set)) {
		value := set[path]
		if value == "true" || value == "false" {
			value = value == "true"
		}
		for _, key := range slices.Backward(strings.Split(path, ".")) {
			value = profile.Values{key: value}
		}
		values = profile.MergeValues(values, value.(profile.Values))
	}
	return values, report.Err()
}

// expand adds the objects of any charts that are embedded in the add-on's own HelmChart resources.
func (r *renderer) expand(version rke2.Version, apis kube.APIs) {
	for _, resource := range r.objects {
		if !isInlineChart(resource) || r.err != nil {
			continue
		}
		var inner *renderer
		inner, r.err = inlineRenderer(resource, version, nil)
		if r.err == nil {
			inner.render(apis)
			r.objects, r.seen, r.err = slices.Concat(r.objects, inner.objects), slices.Concat(r.seen, inner.seen), inner.err
			r.placed = append(r.placed, inner.placed...)
		}
	}
}
