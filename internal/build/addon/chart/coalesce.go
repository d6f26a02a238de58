package chart

import (
	"maps"
	"slices"

	helm "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/bundler/bundler/internal/spec/rke2"
)

type table = map[string]any

// coalescer fills a chart's defaults into values as one version of Helm does. The library cannot be used for this:
// since Helm 4.2 it drops a default of null, which every Helm in RKE2 keeps, and which hasKey, toYaml and a schema see.
type coalescer struct{ helm rke2.Helm }

// chart adds the defaults of c and of its subcharts to values, and returns values.
func (co coalescer) chart(c *helm.Chart, values table) table {
	for key, fallback := range deepCopy(c.Values).(table) {
		given, present := values[key]
		inner, isTable := given.(table)
		defaults, hasDefaults := fallback.(table)
		switch {
		case !present:
			values[key] = fallback
		case given == nil:
			delete(values, key)
		case isTable && hasDefaults:
			// Since Helm 3.17, a null for a subchart is left until it can remove the subchart's own default too.
			isSubchart := slices.ContainsFunc(c.Dependencies(), func(sub *helm.Chart) bool { return sub.Name() == key })
			co.fill(inner, defaults, isSubchart && !co.helm.Before(rke2.Helm{3, 17, 0}))
		}
	}
	for _, sub := range c.Dependencies() {
		inner, _ := values[sub.Name()].(table)
		if inner == nil {
			inner = table{}
		}
		co.passGlobals(values, inner)
		values[sub.Name()] = co.chart(sub, inner)
	}
	return values
}

// fill adds defaults to values at every depth. Unless keepNulls is set, a null may remove its key.
func (co coalescer) fill(values, defaults table, keepNulls bool) {
	var removed []string
	for key, given := range values {
		fallback, hasDefault := defaults[key]
		inner, isTable := given.(table)
		below, isBelowTable := fallback.(table)
		if given == nil && !keepNulls && co.nullRemoves(fallback, hasDefault) {
			removed = append(removed, key)
		} else if isTable && isBelowTable {
			co.fill(inner, below, keepNulls)
		}
	}
	for key, fallback := range defaults {
		if _, present := values[key]; !present {
			values[key] = fallback
		}
	}
	for _, key := range removed {
		delete(values, key)
	}
}

// nullRemoves reports whether a null below the top level removes its key, instead of staying as the key's value.
func (co coalescer) nullRemoves(fallback any, hasDefault bool) bool {
	switch {
	case co.helm.Before(rke2.Helm{3, 19, 5}):
		return hasDefault
	case co.helm.Before(rke2.Helm{3, 20, 1}):
		return true
	}
	return fallback != nil
}

// passGlobals lays a parent chart's globals over a subchart's. A map never replaces a scalar, or the reverse.
func (co coalescer) passGlobals(parent, sub table) {
	from, fromOK := globalsOf(parent)
	to, toOK := globalsOf(sub)
	if !fromOK || !toOK {
		return
	}
	for key, value := range from {
		own, present := to[key]
		inherited, isTable := value.(table)
		ownTable, isOwnTable := own.(table)
		switch {
		case isTable && (!present || isOwnTable):
			inherited = maps.Clone(inherited)
			co.fill(inherited, ownTable, true)
			to[key] = inherited
		case !isTable && !isOwnTable:
			to[key] = value
		}
	}
	sub["global"] = to
}

// globalsOf returns the map under "global", or a new one. ok is false if something else is there.
func globalsOf(values table) (globals table, ok bool) {
	value, present := values["global"]
	if !present {
		return table{}, true
	}
	globals, ok = value.(table)
	return globals, ok
}

func deepCopy(value any) any {
	switch value := value.(type) {
	case table:
		copied := make(table, len(value))
		for key, inner := range value {
			copied[key] = deepCopy(inner)
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			copied[i] = deepCopy(item)
		}
		return copied
	}
	return value
}
