package slot

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// device is an open partition.
type device struct {
	rootdir.Device
	size int64
}

// use opens a partition with os.O_RDONLY, or with os.O_RDWR if nothing has it mounted.
func (m *machine) use(name bootspec.Partition, access int, do func(device) error) (err error) {
	if m.booted.Devices[name] == "" {
		return failure.Input.Errorf("the disk %s has no partition named %s; flash it again", m.booted.Disk, name)
	}
	if access == os.O_RDWR {
		access |= os.O_EXCL
	}
	var d device
	if d.Device, err = m.disk.OpenDevice(m.booted.Devices[name], access); errors.Is(err, syscall.EBUSY) {
		return failure.Input.Errorf("%s, which is %s, is in use; unmount it", m.booted.Devices[name], name)
	} else if err != nil {
		return fmt.Errorf("opening %s: %w", name, err)
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	if d.size, err = d.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	return do(d)
}
