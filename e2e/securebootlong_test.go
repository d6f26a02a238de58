//go:build e2e && longboot

package e2e

import (
	"encoding/base64"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/secureboot"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestLongSecureBootStartsOnlyWhatIsSigned(t *testing.T) {
	w := newDiskWorkspace(t, rke2.AMD64)
	image := w.buildForSecureBoot("", "out")
	run(t, "qemu-img", "compare", "-f", "raw", "-F", "raw", image, w.buildForSecureBoot("", "again", "TZ=Asia/Tokyo"))
	if w.digest("out/update") != w.digest("again/update") {
		t.Error("two builds give two updates")
	}

	m := machine{name: "signed", disk: w.flash(image, "node.raw"), secureBoot: true}
	g := m.powerOn(t)
	g.expect("dmesg; cat /sys/kernel/security/lockdown", "Secure boot enabled", `\[integrity\]`)
	g.expect("systemctl start bundler-first-boot && modprobe br_netfilter && echo loaded", "^loaded$")
	efivars := fstest.MapFS{}
	for line := range strings.Lines(g.sh(`cd /sys/firmware/efi/efivars && for v in SecureBoot-* db*; do echo "$v $(base64 -w0 "$v")"; done`)) {
		name, value, _ := strings.Cut(line, " ")
		efivars[name] = &fstest.MapFile{Data: ocitest.Must(base64.StdEncoding.DecodeString(value))}
	}
	g.sh(awaitUpkeep)
	g.shutDown()

	// The spare is the one entry whose name never changes, and it boots if it is the only one.
	esp, entry := espOf(t, m.disk), "::"+uki.EntryPath(uki.SpareSequence, 0)
	run(t, "mdel", "-i", esp, "::"+uki.EntryDir+"/bundler-1+3-1000.efi")
	run(t, "mcopy", "-i", esp, entry, w.path("signed.efi"))
	signed := ocitest.Must(os.ReadFile(w.path("signed.efi")))
	if err := secureboot.Admits(efivars, signed); err != nil {
		t.Errorf("the firmware started the image, and a node would say: %v", err)
	}
	run(t, "cp", w.path("signed.efi"), w.path("unsigned.efi"))
	run(t, "sbattach", "--remove", w.path("unsigned.efi"))
	w.write("altered.efi", strings.Replace(string(signed), "guest-shell.service", "debug-shell.service", 1))
	for _, m.name = range []string{"unsigned", "altered"} {
		file := w.path(m.name + ".efi")
		if secureboot.Admits(efivars, ocitest.Must(os.ReadFile(file))) == nil {
			t.Errorf("a node would take the %s image", m.name)
		}
		run(t, "mcopy", "-o", "-i", esp, file, entry)
		refused := m.powerOn(t)
		// The path shows that the signed loader ran, and that the kernel image is what the firmware refused.
		refused.await(`(?i)bundler-0\.efi.*(Access Denied|Security Violation)`)
		refused.await(`BdsDxe: failed to start`)
		refused.cutPower()
	}
}
