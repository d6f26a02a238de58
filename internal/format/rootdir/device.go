package rootdir

import "os"

// Device is an open block device of a Chroot's machine, which is changed in place.
type Device struct {
	*os.File
	root *Chroot
}

// OpenDevice opens a device, with the flags of os.OpenFile.
func (d *Chroot) OpenDevice(name string, flag int) (Device, error) {
	resolved, err := d.Resolve(name)
	if err != nil {
		return Device{}, err
	}
	file, err := os.OpenFile(resolved, flag, 0)
	return Device{file, d}, err
}

// WriteAt fails once the Chroot's context is done.
func (d Device) WriteAt(p []byte, offset int64) (int, error) {
	if err := d.root.ctx.Err(); err != nil {
		return 0, err
	}
	return d.root.sys.WriteAt(d.File, p, offset)
}

// Sync flushes what has been written to the drive.
func (d Device) Sync() error { return d.root.sys.Sync(d.File) }
