package bake_test

import (
	"testing"

	"github.com/bundler/bundler/internal/dev/baketest"
	"github.com/bundler/bundler/internal/spec/hostunits"
)

func TestSystemdsTPMUnitsAreMaskedOnlyIfTheyWouldFail(t *testing.T) {
	t.Parallel()
	const unit = "/systemd-pcrphase.service"
	for library, masked := range map[string]bool{"libtss2-esys.so.0": false, "libother.so.0": true} {
		d := baketest.New(t, "1.34.3")
		d.BaseFiles(baketest.VendorUnits+unit, "[Service]", "/usr/lib/x86_64-linux-gnu/"+library, "code")
		if got := d.Bake().Root.Lstat(hostunits.UnitDir + unit).IsSymlink(); got != masked {
			t.Errorf("with %s, masked is %v", library, got)
		}
	}
}
