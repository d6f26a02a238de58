package slot

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// device is an open partition. Its writes pass the machine's hook, as those to files do.
type device struct {
	*os.File
	m    *machine
	name bootspec.Partition
	size int64
}

// use opens a partition with os.O_RDONLY, or with os.O_RDWR if nothing has it mounted.
func (m *machine) use(name bootspec.Partition, access int, do func(device) error) (err error) {
	if m.booted.Devices[name] == "" {
		return failure.Input.Errorf("the disk %s has no partition named %s; flash it again", m.booted.Disk, name)
	}
	path, err := m.disk.Resolve(m.booted.Devices[name])
	if err != nil {
		return err
	}
	if access == os.O_RDWR {
		access |= os.O_EXCL
	}
	d := device{m: m, name: name}
	if d.File, err = os.OpenFile(path, access, 0); errors.Is(err, syscall.EBUSY) {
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

func (d device) WriteAt(p []byte, offset int64) (int, error) {
	if err := d.m.disk.Step("write", string(d.name)); err != nil {
		return 0, err
	}
	return d.File.WriteAt(p, offset)
}

func (d device) Sync() error {
	if d.m.unsynced {
		return nil
	}
	return d.File.Sync()
}
