package kube

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Difference returns the first field, in the order of sorted keys, in which two objects differ as data.
func Difference(a, b Object) (at *Path, differ bool) { return difference(nil, a.Fields, b.Fields) }

func difference(at *Path, a, b any) (*Path, bool) {
	switch a := a.(type) {
	case Fields:
		if b, ok := b.(Fields); ok {
			return mapDifference(at, a, b)
		}
	case []any:
		if b, ok := b.([]any); ok {
			return listDifference(at, a, b)
		}
	case json.Number:
		b, ok := b.(json.Number)
		return at, !ok || !sameNumber(a, b)
	default:
		return at, a != b
	}
	return at, true
}

func mapDifference(at *Path, a, b Fields) (*Path, bool) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		x, inA := a[key]
		y, inB := b[key]
		if inner, differ := difference(at.Key(key), x, y); differ || inA != inB {
			return inner, true
		}
	}
	return nil, false
}

func listDifference(at *Path, a, b []any) (*Path, bool) {
	shared := min(len(a), len(b))
	for i := range shared {
		if inner, differ := difference(at.Index(i), a[i], b[i]); differ {
			return inner, true
		}
	}
	return at.Index(shared), len(a) != len(b)
}

// sameNumber takes JSON's 1.0 for 1, and does not round whole numbers.
func sameNumber(a, b json.Number) bool {
	x, _ := a.Float64()
	y, _ := b.Float64()
	return a == b || x == y && strings.ContainsAny(string(a+b), ".eE")
}
