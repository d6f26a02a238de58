package stream

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriting does not wait, and so leaves any failure of the disk for the sync to report.
func startWriting(file *os.File, from, n int64) {
	_ = unix.SyncFileRange(int(file.Fd()), from, n, unix.SYNC_FILE_RANGE_WRITE)
}
