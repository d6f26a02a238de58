package inventory_test

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/inventory"
)

func FuzzLabelsAndTaints(f *testing.F) {
	f.Add("example.com/rack", "r-{{ .DMI.Serial }}", "Dell Inc.,a=b\n")
	f.Add("a", "b", "noschedule")
	f.Fuzz(func(t *testing.T, key, value, fact string) {
		if inventory.CheckLabel(key, value) == nil {
			filled := inventory.ExpandLabel(value, map[inventory.Fact]string{inventory.DMISerial: fact})
			if err := inventory.CheckLabel(key, filled); err != nil || strings.ContainsAny(key+filled, "{}=, \n") {
				t.Errorf("%q=%q is filled in as %q: %v", key, value, filled, err)
			}
		}
		// The kubelet cuts at these signs.
		if taint, err := inventory.Taint(key, value, fact); err == nil && (strings.ContainsAny(key+value, ":=, \n") || !strings.HasPrefix(taint, key)) {
			t.Errorf("%q is not one taint", taint)
		}
	})
}
