package stream

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriting starts writeback without waiting for it. The later fsync reports any I/O error.
func startWriting(file *os.File, from, n int64) {
	_ = unix.SyncFileRange(int(file.Fd()), from, n, unix.SYNC_FILE_RANGE_WRITE)
}
