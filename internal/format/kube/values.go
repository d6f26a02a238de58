package kube

import "maps"

// ChartContentKey starts the last line of a HelmChart that bundler writes, which holds the chart's archive.
const ChartContentKey = "  chartContent: "

// MergeValues merges a chart's values over into a copy of base, like Helm's -f. It keeps nulls, which drop the chart's
// default.
func MergeValues(base, over Fields) Fields {
	if len(base) == 0 {
		return over
	}
	merged := maps.Clone(base)
	for key, value := range over {
		inner, isMap := value.(Fields)
		if below, wasMap := merged[key].(Fields); isMap && wasMap {
			value = MergeValues(below, inner)
		}
		merged[key] = value
	}
	return merged
}
