//go:build linux

package boot

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/bootspec"
)

func mountData(found Found) error {
	mounts, err := readMounts(newRoot)
	if err != nil {
		return err
	}
	if err := mountRepaired(found.Booted.Devices[bootspec.Data]); err != nil {
		return fmt.Errorf("%w; if the data partition is damaged, run e2fsck on it from a rescue system, or flash the disk again", err)
	}
	if err := growData(found, DataDir); err != nil {
		say(levelWarning, "warning: the data partition was not grown, and the next boot tries again: %v", err)
	}
	data, err := os.Open(DataDir)
	if err != nil {
		return err
	}
	defer data.Close()
	for _, dir := range mounts.Writable {
		kept, err := seed(newRoot, DataDir, dir, func() error { return unix.Syncfs(int(data.Fd())) })
		if err != nil {
			return fmt.Errorf("copying %s to the data partition: %w", dir, err)
		}
		if err := mount(kept, newRoot+dir, "", unix.MS_BIND, ""); err != nil {
			return err
		}
	}
	upper, work := filepath.Join(DataDir, etcUpper), filepath.Join(DataDir, etcWork)
	if err := errors.Join(os.MkdirAll(upper, 0o755), os.MkdirAll(work, 0o755)); err != nil {
		return err
	}
	// These features tie the upper layer to one lower layer, and an upgrade brings another.
	options := fmt.Sprintf("lowerdir=%s/etc,upperdir=%s,workdir=%s,index=off,metacopy=off,redirect_dir=off,xino=off", newRoot, upper, work)
	if err := mount("overlay", newRoot+"/etc", "overlay", 0, options); err != nil {
		return err
	}
	return handOver("/", found.Booted, append(mounts.Writable, "/etc", DataDir))
}
