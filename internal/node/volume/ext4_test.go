package volume

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

func TestE2fsprogsAcceptANewVolume(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("e2fsck"); err != nil {
		t.Skip(err)
	}
	m := newMachine(t, bySerial(longhorn, "S1"))
	drive := m.plug("sdb", "S1").Name()
	m.mustBoot()
	if said, err := exec.CommandContext(t.Context(), "e2fsck", "-fn", drive).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, said)
	}
	id := ocitest.Must(List(t.Context(), m.o.Host))[0].UUID
	for _, which := range [][]string{nil, {"-o", "superblock=32768", "-o", "blocksize=4096"}} {
		said, err := exec.CommandContext(t.Context(), "dumpe2fs", append(which, "-h", drive)...).CombinedOutput()
		if err != nil || !strings.Contains(string(said), id) || !strings.Contains(string(said), bootspec.VolumeLabel(longhorn)) {
			t.Errorf("%v\n%s", err, said)
		}
	}
}
