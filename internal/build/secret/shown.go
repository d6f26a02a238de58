package secret

import "slices"

// InValue reports whether a chart's value, which keys lead to, holds a secret. A profile may have waived it, and it
// still must not be printed.
func InValue(keys []string, value any) bool {
	for _, key := range slices.Backward(keys) {
		value = map[string]any{key: value}
	}
	s := newSearch(everything)
	s.value("", value)
	return len(s.Hits) > 0
}

// InSetting is InValue for one of RKE2's settings.
func InSetting(key string, items []string) bool {
	s := newSearch(everything)
	s.setting(key, items)
	return len(s.Hits) > 0
}
