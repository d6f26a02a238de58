package slot

import "golang.org/x/sys/unix"

// uncache makes the next read of what has been synced come from the drive.
func (d device) uncache() error { return unix.Fadvise(int(d.Fd()), 0, 0, unix.FADV_DONTNEED) }
