package kernel

import (
	"testing"

	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestTheRAMDiskNeedsBothOfItsDrivers(t *testing.T) {
	t.Parallel()
	for added, want := range map[string]bool{"k/nfit.ko:\n": false, "k/nfit.ko:\nk/nd_pmem.ko:\n": true} {
		root := put(t, base(t), map[string]string{modules + "modules.dep": dep + added, modules + "k/nfit.ko": moduleText("nfit"), modules + "k/nd_pmem.ko": moduleText("nd_pmem")})
		k, err := Find(root, rke2.AMD64, Wants{})
		if err != nil {
			t.Fatal(err)
		}
		if _, held := k.files["nd_pmem"]; k.ReadsRAMDisk != want || held != want {
			t.Errorf("with %q, ReadsRAMDisk is %v, and the initrd has %v", added, k.ReadsRAMDisk, k.files)
		}
	}
}
