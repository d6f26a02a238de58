package initrd

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

// The tests of package slot boot whole nodes through ChooseSlot.

func TestACountedBootOfAGoodRootIsNoTrial(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]bool{"": false, "bundler-2+1-1.efi": true, "bundler-2+0-2.efi": true, "bundler-2+2-1001.efi": false} {
		m := newMachine(t)
		if name != "" {
			m.variable("LoaderBootCountPath", loaderVendor, strings.Join(strings.Split(`\EFI\Linux\`+name, ""), "\x00")+"\x00\x00\x00")
		}
		if onTrial(m.top) != want {
			t.Errorf("%q should give %v", name, want)
		}
	}
}

func TestADamagedBlockRebootsUnlessThatHasBeenTriedInVain(t *testing.T) {
	t.Parallel()
	for found, want := range map[bootspec.Condition]bool{"": true, bootspec.Sound: true, bootspec.Damaged: false} {
		booted := bootspec.Booted{Found: found, Root: bootspec.Root{Hash: "sha256:00"}}
		if table := verityTable(booted); strings.HasSuffix(table, " - 1 restart_on_corruption") != want {
			t.Errorf("%q gives %s", found, table)
		}
	}
}
