package addon

import (
	"maps"

	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// settleValues gives the add-on's values the form in which they are both rendered and delivered.
func (a *Addon) settleValues(version rke2.Version) {
	if a.chart != nil {
		// The profile is shared, and keeps its own values.
		settled := *a.Chart
		settled.Values, _ = a.chart.Settle(settled.Values)
		a.Chart = &settled
	}
	for i, o := range a.objects {
		if !version.ReadsStructuredValues() && (isHelmChart(o) || isChartConfig(o)) {
			a.objects[i] = withValuesAsContent(o, version)
		}
	}
}

// withValuesAsContent merges spec.values into valuesContent, for a release that would drop spec.values. If either
// cannot be read, it returns o as it is, and Render reports that.
func withValuesAsContent(o kube.Object, version rke2.Version) kube.Object {
	spec, err := readSpec(o)
	if err != nil || len(spec.values) == 0 {
		return o
	}
	below, err := chart.ReadValues([]byte(spec.content), version.Helm())
	if err != nil {
		return o
	}
	text, err := kube.Encode([]kube.Object{{Fields: kube.MergeValues(below, spec.values)}})
	if err != nil {
		return o
	}
	fields := maps.Clone(o.Get("spec").(kube.Fields))
	delete(fields, "values")
	fields["valuesContent"] = string(text)
	o.Fields = maps.Clone(o.Fields)
	o.Fields["spec"] = fields
	return o
}

// textWarnings names the values that look like numbers and are delivered as text. wanted is as the profile has it.
func textWarnings(wanted profile.Addon, loaded *chart.Chart) (warnings []string) {
	if loaded == nil {
		return nil
	}
	_, texts := loaded.Settle(wanted.Chart.Values)
	for _, numeral := range texts {
		if warning, ok := numeral.KeptAsText(); ok {
			warnings = append(warnings, warning.String())
		}
	}
	return warnings
}
