package initrd

import (
	"errors"
	"io"
	"os"

	"github.com/bundler/bundler/internal/disk/fat"
)

func editESP(path string, edit func(*fat.Editor) error) (err error) {
	device, err := os.OpenFile(path, os.O_RDWR, 0)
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
	return edit(esp)
}
