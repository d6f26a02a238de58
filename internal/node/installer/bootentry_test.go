package installer

import (
	"os"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/drivetest"
	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/node/efivar"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

func TestTheDiskGetsOneEntryAheadOfTheFirmwaresOwn(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds an ISO and writes disk images")
	}
	t.Parallel()
	m := newMachine(t, bootspec.Rule{}, flashtest.Options{})
	m.plug("sda", drivetest.OnSATA, diskSize)
	v := efivar.Store(m.top)
	for name, value := range map[string]string{"Boot0000": "a menu", "Boot0001": "a CD drive"} {
		check(t, v.Set(name, []byte(value)))
	}
	for _, c := range []struct {
		order, written string
		outcome        Outcome
	}{{"\x01\x00\x00\x00", "sda", Reboot}, {"\x01\x00\x02\x00\x00\x00", "", Kept}} {
		check(t, v.Set("BootOrder", []byte(c.order)))
		check(t, os.RemoveAll(v.File("BootNext")))
		m.expect(c.outcome, c.written)
		for name, want := range map[string]string{"BootOrder": "\x02\x00\x01\x00\x00\x00", "BootNext": "\x02\x00", "Boot0001": "a CD drive", "Boot0003": ""} {
			if got := string(ocitest.Must(v.Get(name))); got != want {
				t.Errorf("%s is %q, not %q", name, got, want)
			}
		}
	}
	check(t, os.RemoveAll(m.path("sys/firmware")))
	m.expect(Kept, "", "warning: the firmware took no boot entry")
}

func TestAPlanOfVersion1(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds an ISO and writes disk images")
	}
	t.Parallel()
	const version1 = `{"version":1,"name":"edge","payload":{"offset":36700160,"size":65536,"digest":"sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"},
		"guid":"01020304-0506-0708-090a-0b0c0d0e0f10","size":1073741824,"sectorSize":512,"loader":"/EFI/BOOT/BOOTX64.EFI","rule":{"serials":["B"],"wipeData":true}}`
	m := &machine{T: t, top: t.TempDir(), plan: []byte(version1), hear: func(string) {}}
	m.plug("vda", drivetest.OnVirtio, diskSize, "serial", "A")
	ocitest.Must(m.plug("vdb", drivetest.OnVirtio, diskSize, "serial", "B").WriteString("data"))
	m.expect(Stop, "", "vda .* does not match os.install.serial", "vdb .* fits the rule, and holds data", "medium is not among")
	m.plan = []byte(strings.Replace(version1, ":1,", ":2,", 1))
	m.expect(Stop, "", "has version 2")
}
