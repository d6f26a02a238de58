package rke2

import (
	"maps"
	"slices"
	"strings"
)

// Appended returns the items of a list setting, followed by those that "key+" adds.
func (c Config) Appended(key string) []string {
	return slices.Concat(c[key].Fields(), c[key+"+"].Fields())
}

// Overlay returns a copy of c without the settings in unset, and with those of over. As in one of RKE2's drop-ins,
// "key" replaces a setting and "key+" appends to it.
func (c Config) Overlay(over Config, unset []string) Config {
	merged := Config{}
	maps.Copy(merged, c)
	for _, key := range unset {
		delete(merged, key)
		delete(merged, key+"+")
	}
	for _, key := range slices.Sorted(maps.Keys(over)) {
		name, appends := strings.CutSuffix(key, "+")
		value := over[key]
		if appends {
			value = List(slices.Concat(merged[name].Items, merged[key].Items, value.Items)...)
		}
		delete(merged, name+"+")
		merged[name] = value
	}
	return merged
}
