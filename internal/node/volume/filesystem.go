package volume

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/bundler/bundler/internal/disk/luks"
	"github.com/bundler/bundler/internal/disk/mapper"
	"github.com/bundler/bundler/internal/node/drive"
	"github.com/bundler/bundler/internal/node/encryption"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

func (n *node) dataKeys() (encryption.Keys, error) {
	return n.kernel.keys(n.booted.Devices[bootspec.Data])
}

// keysOf returns the keys of a volume, which are empty on a plain node, or says why this node cannot use the volume.
func (n *node) keysOf(dir string, volume found) (data, keys encryption.Keys, err error) {
	switch encrypted := n.mounts.Encryption != nil; {
	case encrypted && !volume.encrypted:
		return data, keys, fmt.Errorf("%s is not encrypted, and os.encrypt is set; copy off what you need, and give its data up with `bundler-node volumes erase %[1]s`", volume.Device)
	case !encrypted && volume.encrypted:
		return data, keys, fmt.Errorf("%s is encrypted, and this node is not; %s", volume.Device, volume.adoptOrErase(dir))
	case !encrypted:
		return data, keys, nil
	}
	if data, err = n.dataKeys(); err != nil {
		return data, keys, err
	}
	file, err := n.disk.Open(volume.Device)
	if err != nil {
		return data, keys, err
	}
	defer file.Close()
	if keys, err = data.OpenVolume(file); errors.Is(err, luks.ErrWrongKey) {
		err = fmt.Errorf("this node's key does not open %s; %s", volume.Device, volume.adoptOrErase(dir))
	}
	return data, keys, err
}

// unlock returns the device that holds the volume's filesystem.
func (n *node) unlock(dir string, volume found) (string, error) {
	data, keys, err := n.keysOf(dir, volume)
	if err != nil || !volume.encrypted {
		return volume.Device, err
	}
	file, err := n.disk.OpenDevice(volume.Device, os.O_RDWR)
	if err == nil {
		err = errors.Join(data.RefreshVolume(keys, file), file.Close())
	}
	if err != nil {
		n.Warnf("the LUKS2 header of %s was not brought up to date: %v", volume.Device, err)
	}
	return n.decrypt(dir, volume.Drive, keys)
}

func (n *node) decrypt(dir string, d drive.Drive, keys encryption.Keys) (string, error) {
	_ = n.lock(dir) // an interrupted run may have left the device open
	table := mapper.Crypt(bootspec.VolumeLabel(dir), d.Device, d.Size, keys.Header, keys.Key)
	// A device that was just closed keeps its name for as long as udev is still probing it.
	for waited := time.Duration(0); ; waited += poll {
		device, err := n.kernel.openCrypt(table)
		if !errors.Is(err, syscall.EBUSY) || waited >= settleTime {
			return device, err
		}
		n.sleep(poll)
	}
}

// lock undoes unlock.
func (n *node) lock(dir string) error {
	if n.mounts.Encryption == nil {
		return nil
	}
	return n.kernel.closeCrypt(bootspec.VolumeLabel(dir))
}

// repair runs the base's e2fsck, which is quick unless the kernel has found the filesystem damaged. What it cannot
// repair shows when the filesystem is mounted.
func (n *node) repair(ctx context.Context, device string) {
	// An exit code of e2fsck below this means that the filesystem is clean or has been repaired.
	const uncorrected = 4
	failed := func(flags string) error {
		err := n.Host.Do(ctx, "e2fsck", flags, device)
		if exit, ran := errors.AsType[*exec.ExitError](err); !ran || exit.Exited() && exit.ExitCode() < uncorrected {
			return nil
		}
		return err
	}
	if failed("-p") == nil {
		return
	}
	n.Warnf("the filesystem on %s is damaged, and e2fsck is repairing it", device)
	if err := failed("-fy"); err != nil {
		n.Warnf("%v", err)
	}
}

func (n *node) mountTop(dir, device string) error {
	if err := n.disk.MakeDirs(top(dir)); err != nil {
		return err
	}
	return n.kernel.mount(device, top(dir))
}

func (n *node) grow(dir, device string) {
	if err := n.kernel.grow(device, top(dir)); err != nil {
		n.Warnf("the volume at %s was not grown, and the next boot tries again: %v", dir, err)
	}
}

// close undoes mountTop and unlock.
func (n *node) close(dir string) error {
	if err := n.kernel.unmount(top(dir)); err != nil {
		return err
	}
	return n.lock(dir)
}
