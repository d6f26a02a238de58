package osbase

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/disk/fstree"
)

// stripped matches the files that must differ between nodes, and those that bundler's disks never use.
var stripped = []string{
	"/etc/hostname", "/etc/HOSTNAME", "/etc/ssh/ssh_host_*", "/etc/rancher/node/password",
	"/var/lib/dbus/machine-id", "/var/log/journal/*",
	"/var/lib/systemd/random-seed", "/var/lib/systemd/credential.secret", "/var/lib/random-seed", "/var/lib/urandom/random-seed",
	"/var/lib/NetworkManager/secret_key",
	"/.dockerenv", "/run/.containerenv", "/run/systemd/container", "/.autorelabel",
	"/boot/initrd*", "/boot/initramfs*", "/initrd.img*", "/usr/lib/modules/*/initramfs.img", "/usr/lib/modules/*/initrd",
}

func (b *Base) stripIdentity() error {
	for _, pattern := range stripped {
		removeMatches(b.Root, "/", strings.Split(pattern[1:], "/"))
	}
	// systemd fills in an empty machine-id. A missing one would trigger its first-boot prompts on the console.
	return b.Root.Put("/etc/machine-id", fstree.File(0o444, nil))
}

func removeMatches(root *fstree.Node, dir string, pattern []string) {
	for _, name := range root.Stat(dir).Names() {
		switch matches, _ := path.Match(pattern[0], name); {
		case !matches:
		case len(pattern) == 1:
			root.Remove(path.Join(dir, name))
		default:
			removeMatches(root, path.Join(dir, name), pattern[1:])
		}
	}
}

// ownMounts are the directories that the disk provides itself.
var ownMounts = []string{"/", "/usr", "/etc", "/var", "/home", "/root", "/opt", "/boot", "/efi", "/sysroot"}

// pruneFstab comments out each line that could block the boot on a missing device, or mount over part of the disk.
func (b *Base) pruneFstab() (warnings []string, err error) {
	if !b.Root.Stat("/etc/fstab").IsFile() {
		return nil, nil
	}
	table, err := b.Root.ReadFile("/etc/fstab")
	if err != nil {
		return nil, err
	}
	var pruned strings.Builder
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		if len(fields) > 1 && fields[0][0] != '#' {
			// Messages show only the mount point, since the options and a share's address may hold a password.
			fields = append(fields, "", "")
			switch dir := path.Clean(fields[1]); {
			case fields[2] == "swap", slices.Contains(ownMounts, dir), strings.HasPrefix(dir, "/boot/"):
				warnings = append(warnings, fmt.Sprintf("the base's /etc/fstab has a line for %.80q, which is left out, since a disk has its own partitions and no swap", dir))
				pruned.WriteString("# ")
			case mayWait(fields[2], fields[3]):
				b.DroppedVolumes = append(b.DroppedVolumes, dir)
				pruned.WriteString("# ")
			default:
				b.Volumes = append(b.Volumes, dir)
			}
		}
		pruned.WriteString(line)
	}
	return warnings, b.rewrite("/etc/fstab", []byte(pruned.String()))
}

// mayWait reports whether a mount of this type and with these options holds up the boot if its device is missing.
func mayWait(kind, options string) bool {
	optional := slices.ContainsFunc(strings.Split(options, ","), func(option string) bool { return option == "nofail" || option == "noauto" })
	return !optional && !slices.Contains([]string{"tmpfs", "proc", "sysfs", "devpts", "bpf", "hugetlbfs", "debugfs", "tracefs"}, kind)
}

// prepareDirs creates the directories that booting needs. It also moves /usr/local and /opt back from /var, where bootc
// keeps them and where an upgrade would never replace them.
func (b *Base) prepareDirs() error {
	for _, name := range []string{"/usr/local", "/opt"} {
		target, err := b.Root.Resolve(name)
		if err != nil {
			return err
		}
		if !strings.HasPrefix(target, "/var/") {
			continue
		}
		dir, err := b.Root.MkdirAll(target)
		if err != nil {
			return err
		}
		if err := errors.Join(b.Root.Put(target, fstree.Symlink(name)), b.Root.Put(name, dir)); err != nil {
			return err
		}
	}
	for _, dir := range []struct {
		name string
		mode fs.FileMode
	}{{"/dev", 0o755}, {"/proc", 0o555}, {"/sys", 0o555}, {"/run", 0o755}, {"/var", 0o755}, {"/tmp", fs.ModeSticky | 0o777}, {"/home", 0o755}, {"/root", 0o700}} {
		if !b.Root.Stat(dir.name).IsDir() {
			made, err := b.Root.MkdirAll(dir.name)
			if err != nil {
				return err
			}
			made.Mode = fs.ModeDir | dir.mode
		}
	}
	return nil
}
