package flash

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/base/failure"
)

const listHint = "on macOS, name a file outside /dev"

func deviceNumber(path string, _ fs.FileInfo) (string, error) {
	return "", failure.Input.Errorf("%s is a device, which bundler flashes only on Linux; flash to a file, and copy that to the disk with dd", path)
}

// bypassCache turns off caching for the file, because macOS has no call to drop cached pages later.
func bypassCache(file *os.File) error {
	_, err := unix.FcntlInt(file.Fd(), unix.F_NOCACHE, 1)
	return err
}

func (m medium) Uncache() error { return bypassCache(m.File) }

func rereadTable(*os.File) error { return errors.ErrUnsupported }
