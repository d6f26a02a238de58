package store

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func reflink(src *os.File, dst string, mode os.FileMode) error {
	return create(dst, mode, func(f *os.File) error { return unix.IoctlFileClone(int(f.Fd()), int(src.Fd())) })
}

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}
