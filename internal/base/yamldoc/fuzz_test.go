package yamldoc

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/kube"
)

// extent measures a node as if its aliases were copies.
func extent(n *Node) (values, depth int) {
	children := slices.Clone(n.items)
	for _, p := range n.pairs {
		children = append(children, p.value)
	}
	for _, child := range children {
		below, levels := extent(child)
		values, depth = values+below, max(depth, levels+1)
	}
	return values + 1, depth
}

// FuzzParse follows a file of values to Helm, which must find in it what was read.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"a: [1, 1.30, 0.5, 0755, 1e3, 12e4567, yes, 'no', ~, 2026-01-02]\n", "a: &a {b: {c: 1}}\nd: {<<: [*a], '<<': e}\n", "a: |\n  x\n   y\n",
		"a: &a [*a]", "a: 1\n---\nb: 2", "a: {{b}}", "a:\n\tb", "a: \xe9", "a: " + strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var report Report
		node := Parse("f", text, &report)
		if node == nil {
			if report.Err() == nil {
				t.Error("refused with no reason")
			}
			return
		}
		values, depth := extent(node)
		if values > MaxValues || depth > MaxDepth {
			t.Fatalf("%d values in %d levels were let in", values, depth)
		}
		if values > 10_000 {
			return
		}
		data := Root(node, &report).Data()
		if report.Err() != nil || data == nil {
			return
		}
		var unshaped *Shape
		if twice := Root(unshaped.Merge(node, node), &report).Data(); !reflect.DeepEqual(twice, data) {
			t.Errorf("laid over itself, %v is %v", data, twice)
		}
		var got, want kube.Fields
		written, err := kube.Encode([]kube.Object{{Fields: data}})
		if err = errors.Join(err, yaml.Unmarshal(written, &got), json.Unmarshal(ocitest.Must(json.Marshal(data)), &want)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("Helm reads %#v as %#v (%v) from\n%s", want, got, err, written)
		}
	})
}
