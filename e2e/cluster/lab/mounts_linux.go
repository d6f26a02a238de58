package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// kubeletSysctls are global, and the kubelet sets them unless they have these values. A host is shown plain files.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory": "1", "vm/panic_on_oom": "0", "kernel/panic": "10", "kernel/panic_on_oops": "1",
	"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if !exists(target) {
		if err := os.MkdirAll(target, 0o755); err != nil {
			return err
		}
	}
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mounting %s on %s: %w", source, target, err)
	}
	return nil
}

func bind(source, target string) error { return mount(source, target, "", unix.MS_BIND, "") }

func makeReadOnly(target string) error {
	return mount("", target, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, "")
}

func (m machine) mountDisk() error {
	// The overlay is volatile, which makes fsync free. It leaves a mark in work, which would fail the next boot.
	upper, work, root, state := m.Dir+"/upper", m.Dir+"/work", m.Dir+"/root", m.Dir+"/var"
	if err := errors.Join(os.RemoveAll(work), os.Mkdir(work, 0o755), os.MkdirAll(upper, 0o755)); err != nil {
		return err
	}
	if err := mount("root", root, "overlay", 0, fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,volatile", m.Root, upper, work)); err != nil {
		return err
	}
	errs := []error{os.Chdir(root), mount("run", "run", "tmpfs", 0, "mode=755")}
	// containerd makes overlays, and these cannot write to another overlay.
	for _, dir := range []string{"/lib/rancher", "/lib/kubelet"} {
		errs = append(errs, os.MkdirAll(state+dir, 0o755), bind(state+dir, root+"/var"+dir))
	}
	for target, source := range m.Mounts {
		errs = append(errs, bind(source, root+target), makeReadOnly(root+target))
	}
	return errors.Join(errs...)
}

func mountDev() error {
	if err := mount("dev", "dev", "tmpfs", 0, "mode=755"); err != nil {
		return err
	}
	defer unix.Umask(unix.Umask(0))
	errs := []error{mount("devpts", "dev/pts", "devpts", 0, "newinstance,ptmxmode=666"), os.Symlink("pts/ptmx", "dev/ptmx")}
	null := unix.Mkdev(1, 3)
	for name, device := range map[string]uint64{
		"null": null, "zero": unix.Mkdev(1, 5), "full": unix.Mkdev(1, 7), "random": unix.Mkdev(1, 8), "urandom": unix.Mkdev(1, 9),
		"tty": unix.Mkdev(5, 0), "kmsg": null, "console": null,
	} {
		errs = append(errs, unix.Mknod("dev/"+name, unix.S_IFCHR|0o666, int(device)))
	}
	return errors.Join(errs...)
}

// mountProc leaves only the network's settings writable, since the others are the machine's.
func mountProc() error {
	if err := mount("proc", "proc", "proc", 0, ""); err != nil {
		return err
	}
	errs := []error{bind("proc/sys", "proc/sys"), bind("proc/sys/net", "proc/sys/net"), makeReadOnly("proc/sys")}
	if exists("proc/sysrq-trigger") {
		errs = append(errs, bind("dev/null", "proc/sysrq-trigger"))
	}
	for name, value := range kubeletSysctls {
		errs = append(errs, showSysctl(name, []byte(value+"\n")))
	}
	bootID, err := os.ReadFile("proc/sys/kernel/random/uuid")
	return errors.Join(append(errs, err, showSysctl("kernel/random/boot_id", bootID))...)
}

func showSysctl(name string, value []byte) error {
	file := filepath.Join("run/sysctl", name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, value, 0o644)); err != nil {
		return err
	}
	return bind(file, "proc/sys/"+name)
}

// mountSys mounts the hierarchies in which the host has a cgroup. It sees that cgroup as the root of each.
func (m machine) mountSys() error {
	if err := mount("sysfs", "sys", "sysfs", unix.MS_RDONLY, ""); err != nil {
		return err
	}
	const root = "." + cgroupRoot
	if len(m.Cgroups) == 1 && m.Cgroups[0].Controllers == "" {
		return mount("cgroup2", root, "cgroup2", 0, "")
	}
	errs := []error{mount("cgroup", root, "tmpfs", 0, "mode=755")}
	for _, c := range m.Cgroups {
		target := filepath.Join(root, c.mountName())
		switch {
		case c.Controllers == "":
			errs = append(errs, mount("cgroup2", target, "cgroup2", 0, ""))
		case strings.HasPrefix(c.Controllers, "name="):
			errs = append(errs, mount("cgroup", target, "cgroup", 0, "none,"+c.Controllers))
		default:
			errs = append(errs, mount("cgroup", target, "cgroup", 0, c.Controllers))
		}
		if strings.Contains(c.Controllers, ",") {
			for controller := range strings.SplitSeq(c.Controllers, ",") {
				errs = append(errs, os.Symlink(c.Controllers, filepath.Join(root, controller)))
			}
		}
	}
	// Otherwise systemd would mount the controllers that the machine has left unmounted, for the whole kernel.
	return errors.Join(append(errs, makeReadOnly(root))...)
}
