package profile

import (
	"strings"

	"github.com/bundler/bundler/internal/base/yamldoc"
)

// addonValues merges every document of an add-on's valuesFiles, and then its values. The result may hold a
// yamldoc.Numeral, because only the chart can tell whether 1.0 is a number.
func (l *loader) addonValues(addon value) Values {
	var documents []value
	for _, item := range addon.Get("valuesFiles").Items() {
		read, err := yamldoc.ReadValues(l.file(item).Host, &l.report)
		if err != nil {
			item.Errorf("%v", err)
		}
		documents = append(documents, read...)
	}
	var merged Values
	for _, document := range append(documents, addon.Get("values")) {
		if !document.IsEmpty() {
			merged = mergeInto(merged, document.DataWith(leaveToChart))
		}
	}
	return merged
}

// leaveToChart settles only an image's tag, which is text whatever the chart's default looks like.
func leaveToChart(n yamldoc.Numeral) any {
	if strings.HasSuffix(strings.ToLower(n.Path), "tag") {
		return n.Text
	}
	return n
}

// mergeInto merges like Helm's -f, and keeps nulls. It changes base instead of copying it, so that a file of many
// documents takes linear time.
func mergeInto(base, over Values) Values {
	if base == nil {
		return over
	}
	for key, value := range over {
		inner, isMap := value.(Values)
		if below, wasMap := base[key].(Values); isMap && wasMap {
			value = mergeInto(below, inner)
		}
		base[key] = value
	}
	return base
}

// chartValues reads network.values. RKE2's chart is not at hand to say where it takes a number.
func chartValues(v value) Values {
	if v.IsEmpty() {
		return nil
	}
	return v.DataWith(func(n yamldoc.Numeral) any {
		// Cilium's extraConfig goes into a ConfigMap as it is.
		if n.LooksLikeAmount() && !strings.Contains(n.Path, ".extraConfig") {
			return n.Number
		}
		return n.Text
	})
}
