package volume

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/node/initrd"
)

func (linux) mount(device, dir string) error {
	if err := unix.Mount(device, dir, "ext4", 0, "errors=remount-ro"); err != nil {
		return fmt.Errorf("mounting %s: %w", device, err)
	}
	// Otherwise whatever the kubelet mounts inside the volume would appear here as well.
	return os.NewSyscallError("making "+dir+" private", unix.Mount("", dir, "", unix.MS_PRIVATE, ""))
}

func (linux) grow(device, dir string) error { return initrd.GrowFilesystem(device, dir) }

func (linux) bind(from, to string) error {
	return os.NewSyscallError("mounting on "+to, unix.Mount(from, to, "", unix.MS_BIND, ""))
}

func (linux) unmount(dir string) error {
	return os.NewSyscallError("unmounting "+dir, unix.Unmount(dir, 0))
}

func (linux) sync(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	return os.NewSyscallError("syncing "+dir, unix.Syncfs(int(file.Fd())))
}
