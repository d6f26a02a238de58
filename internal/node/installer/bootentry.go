package installer

import (
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/node/drive"
	"github.com/bundler/bundler/internal/node/efivar"
)

// addBootEntry puts the disk first in the boot order, so that the machine does not boot the installer again.
func (in *Installer) addBootEntry(disk drive.Drive, esp gpt.Partition) {
	entry := efivar.Entry{Title: "bundler", ESP: esp, SectorSize: disk.SectorSize, Path: in.plan.Loader}
	if err := efivar.Store(in.Top).BootFirst(entry); err != nil {
		in.Say("warning: the firmware took no boot entry for the disk, so remove the medium or choose the disk in the boot menu: %v", err)
	}
}
