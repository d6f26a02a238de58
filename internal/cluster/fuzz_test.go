package cluster_test

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/cluster"
)

func FuzzLabelsAndTaints(f *testing.F) {
	f.Add("example.com/rack", "r-{{ .DMI.Serial }}", "Dell Inc.,a=b\n")
	f.Add("a", "b", "noschedule")
	f.Fuzz(func(t *testing.T, key, value, fact string) {
		if cluster.CheckLabel(key, value) == nil {
			filled := cluster.ExpandLabel(value, map[cluster.Fact]string{cluster.DMISerial: fact})
			if err := cluster.CheckLabel(key, filled); err != nil || strings.ContainsAny(key+filled, "{}=, \n") {
				t.Errorf("%q=%q is filled in as %q: %v", key, value, filled, err)
			}
		}
		// The kubelet cuts at these signs.
		if taint, err := cluster.Taint(key, value, fact); err == nil && (strings.ContainsAny(key+value, ":=, \n") || !strings.HasPrefix(taint, key)) {
			t.Errorf("%q is not one taint", taint)
		}
	})
}
