package bake

import (
	"slices"
	"strings"
)

// tpmUnits record the phases of a boot in the TPM. /init does not depend on them.
var tpmUnits = []string{
	"systemd-pcrmachine.service", "systemd-pcrphase-sysinit.service", "systemd-pcrphase.service",
	"systemd-tpm2-setup-early.service", "systemd-tpm2-setup.service",
}

// maskTPMUnits keeps a machine that has a TPM from ending each boot as degraded, whether or not its disk is encrypted.
// The units fail without libtss2, which systemd's packages only suggest.
func (b *baker) maskTPMUnits() {
	for _, dir := range []string{"/usr/lib", "/usr/lib64", "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu"} {
		if slices.ContainsFunc(b.root.Stat(dir).Names(), func(name string) bool { return strings.HasPrefix(name, "libtss2-esys.so") }) {
			return
		}
	}
	for _, unit := range tpmUnits {
		b.mask(unit)
	}
}
