package store

import (
	"os"

	"golang.org/x/sys/unix"
)

func reflink(src *os.File, dst string, mode os.FileMode) error {
	if err := unix.Fclonefileat(int(src.Fd()), unix.AT_FDCWD, dst, 0); err != nil {
		return err
	}
	return os.Chmod(dst, mode)
}

func bootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}
