package initrd

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

// mountData mounts all that is writable. scan loads the drivers of new devices.
func mountData(found Found, scan func() bool) error {
	mounts, err := readMounts(newRoot)
	if err != nil {
		return err
	}
	// The partition grows first, since an encrypted one is mapped at the size that it has.
	notGrown := growPartition(found)
	device := found.Booted.Devices[bootspec.Data]
	repair := "run e2fsck on it"
	if mounts.Encryption != nil {
		repair = "open it with cryptsetup and run e2fsck on the opened device"
		if device, err = unlockData(found, *mounts.Encryption, scan); err != nil {
			return err
		}
	}
	if err := mountRepaired(device); err != nil {
		return fmt.Errorf("%w; if the data partition is damaged, %s from a rescue system, or flash the disk again", err, repair)
	}
	if err := errors.Join(notGrown, GrowFilesystem(device, DataDir)); err != nil {
		logf(levelWarning, "warning: the data partition was not grown, and the next boot tries again: %v", err)
	}
	data, err := os.Open(DataDir)
	if err != nil {
		return err
	}
	defer data.Close()
	sync := func() error { return unix.Syncfs(int(data.Fd())) }
	if err := finishReset(data, sync); err != nil {
		return err
	}
	for _, dir := range mounts.Writable {
		if err := seed(newRoot, DataDir, dir, sync); err != nil {
			return fmt.Errorf("copying %s to the data partition: %w", dir, err)
		}
	}
	etc := etcOverlay{
		lower: newRoot + "/etc", data: DataDir, root: found.Booted.Root.Hash, sync: sync,
		warn:  func(err error) { logf(levelWarning, "warning: %v", err) },
		renew: func() error { return renew(newRoot, DataDir, mounts.Writable, sync) },
	}
	if err := etc.mount("/"); err != nil {
		return err
	}
	// The bind mounts come last, because they hide the root's own directories, which renew reads.
	for _, dir := range mounts.Writable {
		if err := mount(writableCopy(DataDir, dir), newRoot+dir, "", unix.MS_BIND, ""); err != nil {
			return err
		}
	}
	return handOver("/", found.Booted, slices.Concat(mounts.Writable, []string{"/etc", DataDir}, coverVolumes(mounts)))
}
