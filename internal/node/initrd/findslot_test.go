package initrd

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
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

func TestAPreviousRootThatNoSlotHoldsGivesWayToASoundOne(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	file, table, good := m.plug("sda", onUSB, 1)
	lost := bootspec.Root{Blocks: good.Blocks, Hash: store.BlobOf(nil).Digest}
	files := map[string][]byte{}
	for name, root := range map[string]bootspec.Root{"bundler-1.efi": lost, "bundler-2+0-1003.efi": good} {
		files[uki.EntryDir+"/"+name] = ocitest.Must(uki.Build(uki.Parts{Stub: fakeos.PE(rke2.AMD64), Kernel: []byte("kernel"), Initrd: []byte("initrd"), Version: "6.1", Root: root}))
	}
	const espSize = 64 << 20
	esp := ocitest.Must(os.Create(filepath.Join(m.top, "dev/sdap1")))
	defer esp.Close()
	check(t, errors.Join(esp.Truncate(espSize), fat.Write(esp, fat.Volume{Size: espSize, SectorSize: 512, Label: "ESP", Files: files})))
	m.write("dev/sdap2", string(ocitest.Must(io.ReadAll(io.NewSectionReader(file, table.Partitions[bootspec.RootA].Offset, 1<<20)))))
	next := func() bootspec.Root {
		check(t, leaveLostRoot(m.top, lost))
		return ocitest.Must(uki.List(ocitest.Must(fat.Survey(esp, espSize))))[0].Root
	}
	if next() != lost {
		t.Error("a drive was changed that the firmware may not have booted")
	}
	m.variable("LoaderDevicePartUUID", loaderVendor, strings.Join(strings.Split(table.Partitions[bootspec.ESP].GUID, ""), "\x00")+"\x00\x00\x00")
	if next() != good {
		t.Error("the lost root boots again")
	}
}
