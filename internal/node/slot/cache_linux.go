package slot

import "golang.org/x/sys/unix"

// uncache drops the device's clean pages, so that the next read comes from the drive.
func (d device) uncache() error { return unix.Fadvise(int(d.Fd()), 0, 0, unix.FADV_DONTNEED) }
