package lab

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
)

// maskedUnits would act on the machine's kernel, or waste time.
var maskedUnits = []string{
	"console-getty.service", "getty-static.service", "systemd-logind.service",
	"systemd-binfmt.service", "proc-sys-fs-binfmt_misc.automount", "systemd-pstore.service", "systemd-random-seed.service",
	"systemd-journald-audit.socket", "systemd-modules-load.service", "dev-hugepages.mount",
	"sys-kernel-debug.mount", "sys-kernel-tracing.mount", "sys-kernel-config.mount", "sys-fs-fuse-connections.mount",
	"timers.target", "e2scrub_reap.service",
}

// becomeSystemd runs as PID 1 of a host's new namespaces.
func becomeSystemd(m machine) error {
	// The cgroup namespace and the capabilities belong to a thread, and that thread must be the one that calls exec.
	runtime.LockOSThread()
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		return err
	}
	if err := errors.Join(unix.Unshare(unix.CLONE_NEWCGROUP), unix.Sethostname([]byte(m.Name))); err != nil {
		return err
	}
	if err := ip("link set lo up", "address add "+m.address()+"/24 dev eth0", "link set eth0 up", "route add default via "+gateway); err != nil {
		return err
	}
	// From mountDisk on, the working directory is the host's root.
	for _, step := range []func() error{m.mountDisk, mountDev, mountProc, m.mountSys, m.configure, enterRoot, dropCapabilities} {
		if err := step(); err != nil {
			return err
		}
	}
	// This tells power that commands may now enter.
	fmt.Println()
	const systemd = "/lib/systemd/systemd"
	return fmt.Errorf("starting %s: %w", systemd, unix.Exec(systemd, []string{systemd}, []string{"container=lab"}))
}

// configure gives a host its identity at its first boot. What a test changes later is kept.
func (m machine) configure() error {
	marker := filepath.Join(m.Dir, "configured")
	if exists(marker) {
		return nil
	}
	var errs []error
	for name, text := range map[string]string{
		"etc/hostname":    m.Name + "\n",
		"etc/hosts":       "127.0.0.1 localhost\n" + m.address() + " " + m.Name + "\n",
		"etc/machine-id":  fmt.Sprintf("%032x\n", m.Number),
		"etc/resolv.conf": "",
	} {
		errs = append(errs, os.RemoveAll(name), os.WriteFile(name, []byte(text), 0o644))
	}
	for _, unit := range maskedUnits {
		errs = append(errs, os.Symlink("/dev/null", "etc/systemd/system/"+unit))
	}
	return errors.Join(append(errs, os.WriteFile(marker, nil, 0o644))...)
}

func enterRoot() error {
	// With both arguments the same, the old root lies on top of the new one, and can be unmounted from there.
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("pivot_root: %w", err)
	}
	if err := errors.Join(unix.Unmount(".", unix.MNT_DETACH), os.Chdir("/")); err != nil {
		return fmt.Errorf("leaving the machine's root: %w", err)
	}
	// The kubelet and its pods rely on shared mounts, which systemd arranges only outside a container.
	return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "")
}

// dropCapabilities takes away what would reach the machine's clock, modules, hardware and logs.
func dropCapabilities() error {
	for _, capability := range []uintptr{unix.CAP_SYS_TIME, unix.CAP_SYS_MODULE, unix.CAP_SYS_RAWIO, unix.CAP_SYSLOG, unix.CAP_AUDIT_CONTROL} {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil {
			return fmt.Errorf("dropping capability %d: %w", capability, err)
		}
	}
	return nil
}
