package initrd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/disk/kmod"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

const (
	newRoot = "/sysroot"
	// failurePause is how long a failure stays on the screen before the reboot.
	failurePause = 15 * time.Second
	// trialDeadline is how long a root on trial has to reach systemd. The search for the disk may take half of it.
	trialDeadline = 10 * time.Minute
	// Levels of the kernel's log. With loglevel=4 the console shows the first two.
	levelFailure, levelWarning, levelNote = 2, 3, 6
)

// Main mounts the node's filesystems and executes systemd. If that fails, it logs why and reboots. It never returns.
func Main() {
	if _, err := os.Stat("/" + kmod.IndexFile); err != nil {
		// Outside our initrd, a program that happens to be named /init must not mount disks or reboot the machine.
		fmt.Fprintln(os.Stderr, "bundler-node runs as /init only in the initrd that bundler builds:", err)
		os.Exit(1)
	}
	logf(levelFailure, "this node cannot start: %v", catchPanic(start))
	logf(levelFailure, "rebooting in %.0f seconds", failurePause.Seconds())
	unix.Sync()
	time.Sleep(failurePause)
	logf(levelFailure, "rebooting failed: %v", unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART))
	// The kernel now panics, and reboots by itself.
	os.Exit(1)
}

// restartStuck reboots, which uses up one of a new root's tries. It does not sync, since the disk may be what hangs.
func restartStuck() {
	logf(levelFailure, "this node has not reached systemd in %.0f minutes, and restarts", trialDeadline.Minutes())
	time.Sleep(failurePause)
	// Unlike reboot(2), this does not wait for a driver that is still probing.
	_ = os.WriteFile("/proc/sysrq-trigger", []byte("b"), 0)
	logf(levelFailure, "rebooting failed: %v", unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART))
}

// RunAsInit mounts /dev, /proc, /sys and /run, and calls run with the module loader. A panic becomes an error.
func RunAsInit(run func(*kmod.Loader) error) error {
	return catchPanic(func() error {
		_, modules, err := prepare()
		if err != nil {
			return err
		}
		return run(modules)
	})
}

func catchPanic(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a fault in bundler-node: %v\n%s", cause, debug.Stack())
		}
	}()
	return run()
}

// Announce prints a message on every console, even on a quiet boot.
func Announce(format string, args ...any) { logf(levelFailure, format, args...) }

// logf writes to the kernel's log, which reaches every console and later the journal.
func logf(level int, format string, args ...any) {
	for line := range strings.Lines(fmt.Sprintf(format, args...)) {
		line = "bundler: " + strings.TrimSuffix(line, "\n")
		// The kernel limits the length of a record, and rate-limits each open file, so each line opens it again.
		log, err := os.OpenFile("/dev/kmsg", os.O_WRONLY, 0)
		if err == nil {
			_, err = fmt.Fprintf(log, "<%d>%.900s\n", level, line)
			err = errors.Join(err, log.Close())
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, line)
		}
	}
}

func mount(source, dir, kind string, flags uintptr, options string) error {
	err := os.MkdirAll(dir, 0o755)
	if err == nil {
		err = unix.Mount(source, dir, kind, flags, options)
	}
	if err != nil {
		return fmt.Errorf("mounting %s on %s: %w", source, dir, err)
	}
	return nil
}

// prepare mounts the kernel's own filesystems, and loads the modules that do not depend on the hardware.
func prepare() (commandLine string, _ *kmod.Loader, _ error) {
	const plain = unix.MS_NOSUID | unix.MS_NODEV
	if err := errors.Join(
		mount("devtmpfs", "/dev", "devtmpfs", unix.MS_NOSUID, "mode=0755"),
		mount("proc", "/proc", "proc", plain|unix.MS_NOEXEC, ""),
		mount("sysfs", "/sys", "sysfs", plain|unix.MS_NOEXEC, ""),
		mount("tmpfs", "/run", "tmpfs", plain, "mode=0755,size=20%,nr_inodes=800k"),
	); err != nil {
		return "", nil, err
	}
	line, err := os.ReadFile("/proc/cmdline")
	if err != nil {
		return "", nil, err
	}
	modules, err := kmod.Open(os.DirFS("/"), string(line), insertModule)
	if err != nil {
		return "", nil, err
	}
	modules.LoadAlways()
	if err := mount("efivarfs", "/sys/firmware/efi/efivars", "efivarfs", plain|unix.MS_NOEXEC, ""); err != nil {
		logf(levelNote, "cannot ask the firmware which disk it booted from: %v", err)
	}
	return string(line), modules, nil
}

func start() error {
	deadline := time.AfterFunc(trialDeadline, restartStuck)
	commandLine, modules, err := prepare()
	if err != nil {
		return err
	}
	// After a failure nothing feeds the watchdog, so that it ends a reboot that hangs.
	defer armWatchdog(commandLine, modules)()
	// Outside a trial, repairing or growing the data partition may take as long as it needs.
	if !onTrial("/") {
		deadline.Stop()
	}
	root, err := bootspec.ParseRoot(commandLine)
	if err != nil {
		return err
	}
	logf(levelNote, "looking for the disk")
	found, err := Finder{Top: "/", Scan: modules.Scan, RepairTable: repairTable, Now: time.Now, Sleep: time.Sleep}.Find(root)
	if failures := modules.Failures(); failures != nil {
		logf(levelWarning, "warning: %v", failures)
	}
	if err != nil {
		return errors.Join(err, leaveLostRoot("/", root))
	}
	found.Booted, err = ChooseSlot("/", found.Booted, func(format string, args ...any) { logf(levelWarning, "warning: "+format, args...) })
	if err != nil {
		return err
	}
	logf(levelNote, "starting %s of %s", found.Booted.Slot, found.Disk)
	device, err := openVerity(found.Booted)
	if err != nil {
		return fmt.Errorf("dm-verity cannot open %s: %w", found.Booted.Slot, err)
	}
	if err := mount(device, newRoot, "squashfs", unix.MS_RDONLY, ""); err != nil {
		return err
	}
	if err := mountData(found, modules.Scan); err != nil {
		return err
	}
	return switchRoot()
}

func switchRoot() error {
	for _, dir := range []string{"/dev", "/proc", "/sys", "/run"} {
		if err := mount(dir, newRoot+dir, "", unix.MS_MOVE, ""); err != nil {
			// Move /dev back, so that the failure can be logged to /dev/kmsg.
			return errors.Join(err, unix.Mount(newRoot+"/dev", "/dev", "", unix.MS_MOVE, ""))
		}
	}
	// Free the initrd's memory. Removing its large files by name cannot stray into a mounted filesystem.
	leftover := errors.Join(os.Remove("/init"), os.RemoveAll("/"+filepath.Dir(kmod.IndexFile)), os.RemoveAll("/kernel/x86/microcode"))
	if err := os.Chdir(newRoot); err != nil {
		return err
	}
	if err := unix.Mount(".", "/", "", unix.MS_MOVE, ""); err != nil {
		return fmt.Errorf("switching to the root: %w", err)
	}
	if err := errors.Join(unix.Chroot("."), os.Chdir("/")); err != nil {
		return fmt.Errorf("switching to the root: %w", err)
	}
	if leftover != nil {
		logf(levelWarning, "warning: the initrd's memory was not freed: %v", leftover)
	}
	logf(levelNote, "starting systemd")
	var errs []error
	for _, systemd := range []string{"/usr/lib/systemd/systemd", "/lib/systemd/systemd"} {
		// The kernel passes init the arguments that it does not recognise, and they are meant for systemd.
		err := unix.Exec(systemd, append([]string{systemd}, os.Args[1:]...), os.Environ())
		errs = append(errs, fmt.Errorf("starting %s: %w", systemd, err))
	}
	return errors.Join(errs...)
}
