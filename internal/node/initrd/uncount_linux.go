package initrd

import (
	"errors"
	"io"
	"os"

	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/uki"
)

// uncountBoot gives a good root back the try that this boot has used, for a failure that no other root would avoid.
// Otherwise a node that waits for somebody to come would meanwhile fall back to its older root.
func uncountBoot(espPath string, entry uki.Entry) (err error) {
	if entry.Standing() == uki.OnTrial || entry.Boots() == 0 {
		return nil
	}
	device, err := os.OpenFile(espPath, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, device.Close()) }()
	size, err := device.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	esp, err := fat.Edit(device, size)
	if err != nil {
		return err
	}
	entry.Left, entry.Done = entry.Left+1, entry.Done-1
	return uki.Recount(esp, entry)
}
