package flash

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const listHint = "`lsblk -dpo NAME,MODEL,SIZE` lists the disks"

func deviceNumber(path string, info fs.FileInfo) (string, error) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return "", fmt.Errorf("%s has no device number", path)
	}
	return fmt.Sprintf("%d:%d", unix.Major(stat.Rdev), unix.Minor(stat.Rdev)), nil
}

// bypassCache does nothing on Linux, where Uncache drops the cached pages afterwards.
func bypassCache(*os.File) error { return nil }

func (m medium) Uncache() error { return unix.Fadvise(int(m.Fd()), 0, 0, unix.FADV_DONTNEED) }

func rereadTable(file *os.File) error {
	err := unix.IoctlSetInt(int(file.Fd()), unix.BLKRRPART, 0)
	if errors.Is(err, unix.EINVAL) { // a kind of device for which the kernel lists no partitions
		return nil
	}
	return err
}
