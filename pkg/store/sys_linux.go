package store

import (
	"os"

	"golang.org/x/sys/unix"
)

func reflink(src *os.File, dst string) error {
	return create(dst, func(f *os.File) error { return unix.IoctlFileClone(int(f.Fd()), int(src.Fd())) })
}

// startFlush is only a hint; the sync that follows reports any failure.
func startFlush(f *os.File, offset, n int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, n, unix.SYNC_FILE_RANGE_WRITE)
}
