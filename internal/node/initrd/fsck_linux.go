package initrd

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	e2fsck = "/sbin/e2fsck"
	// ext4 sets the stateErrors bit of the superblock's s_state field when it finds damage.
	stateOffset, stateErrors = 1024 + 58, 2
	// An exit code of e2fsck below this means that the filesystem is clean or has been repaired.
	uncorrected = 4
)

// mountRepaired mounts the data partition. If it is damaged, the base's e2fsck repairs it first.
func mountRepaired(device string) error {
	try := func() error { return mount(device, DataDir, "ext4", 0, "errors=remount-ro") }
	// Mount first, because the error bit may reach the superblock only when the journal is replayed.
	failed := try()
	if failed == nil && !markedDamaged(device) {
		return nil
	}
	if _, err := os.Lstat(newRoot + e2fsck); err != nil {
		logf(levelWarning, "warning: the data partition is damaged, and the base has no e2fsck to repair it")
		return failed
	}
	logf(levelWarning, "warning: the data partition is damaged, and e2fsck is repairing it")
	if failed == nil {
		if err := unix.Unmount(DataDir, 0); err != nil {
			return fmt.Errorf("unmounting %s: %w", device, err)
		}
	}
	if err := repair(device); err != nil {
		logf(levelWarning, "warning: %v", err)
	}
	return try()
}

func markedDamaged(device string) bool {
	file, err := os.Open(device)
	if err != nil {
		return false
	}
	defer file.Close()
	var state [1]byte
	_, err = file.ReadAt(state[:], stateOffset)
	return err == nil && state[0]&stateErrors != 0
}

func repair(device string) error {
	if err := mount("/dev", newRoot+"/dev", "", unix.MS_BIND, ""); err != nil {
		return err
	}
	cmd := &exec.Cmd{
		Path: e2fsck, Args: []string{e2fsck, "-fy", device}, Dir: "/", Env: []string{"EXT2FS_NO_MTAB_OK=1"},
		Stdout: os.Stderr, Stderr: os.Stderr, SysProcAttr: &syscall.SysProcAttr{Chroot: newRoot},
	}
	err := cmd.Run()
	if exit, ran := errors.AsType[*exec.ExitError](err); ran && exit.Exited() && exit.ExitCode() < uncorrected {
		err = nil
	} else if err != nil {
		err = fmt.Errorf("e2fsck: %w", err)
	}
	return errors.Join(err, unix.Unmount(newRoot+"/dev", 0))
}
