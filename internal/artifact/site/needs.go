package site

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
)

// Lacks returns those of a chart's Missing values that the site neither gives nor is known to work without.
func (a Addon) Lacks(chart bundle.SiteChart) []string {
	return slices.DeleteFunc(slices.Clone(chart.Missing), func(path string) bool {
		return slices.Contains(a.Without, path) || gives(a.Values, path)
	})
}

func gives(values json.RawMessage, path string) bool {
	for key := range strings.SplitSeq(path, ".") {
		var inner map[string]json.RawMessage
		if err := json.Unmarshal(values, &inner); err != nil {
			// A list or a single value replaces all that the profile has below it.
			break
		}
		values = inner[key]
	}
	return values != nil
}
