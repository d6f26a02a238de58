package osbase

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/disk/fstree"
)

// stripped holds patterns for what no two nodes may share, and for what a disk of ours never uses.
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
	// systemd fills an empty file and keeps it. An absent one would mean a first boot, with its questions on the console.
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

// ownMounts are the folders that the disk provides itself.
var ownMounts = []string{"/", "/usr", "/etc", "/var", "/home", "/root", "/opt", "/boot", "/efi", "/sysroot"}

// pruneFstab turns into a comment each line that would wait for a device, or hide a part of the disk.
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
			// Only the folder is ever shown, since the options and a share's address may hold a password.
			fields = append(fields, "", "")
			switch folder := path.Clean(fields[1]); {
			case fields[2] == "swap", slices.Contains(ownMounts, folder), strings.HasPrefix(folder, "/boot/"):
				warnings = append(warnings, fmt.Sprintf("the base's /etc/fstab has a line for %.80q, which is left out, since a disk has its own partitions and no swap", folder))
				pruned.WriteString("# ")
			case mayWait(fields[2], fields[3]):
				b.DroppedVolumes = append(b.DroppedVolumes, folder)
				pruned.WriteString("# ")
			default:
				b.Volumes = append(b.Volumes, folder)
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

// settleFolders makes the folders that a boot needs, and brings programs back from
// /var, where bootc keeps them and where an upgrade would never replace them.
func (b *Base) settleFolders() error {
	for _, name := range []string{"/usr/local", "/opt"} {
		target, err := b.Root.Resolve(name)
		if err != nil {
			return err
		}
		if !strings.HasPrefix(target, "/var/") {
			continue
		}
		folder, err := b.Root.MkdirAll(target)
		if err != nil {
			return err
		}
		if err := b.Root.Put(target, fstree.Symlink(name)); err != nil {
			return err
		}
		if err := b.Root.Put(name, folder); err != nil {
			return err
		}
	}
	for _, folder := range []struct {
		name string
		mode fs.FileMode
	}{{"/dev", 0o755}, {"/proc", 0o555}, {"/sys", 0o555}, {"/run", 0o755}, {"/var", 0o755}, {"/tmp", fs.ModeSticky | 0o777}, {"/home", 0o755}, {"/root", 0o700}} {
		if !b.Root.Stat(folder.name).IsDir() {
			made, err := b.Root.MkdirAll(folder.name)
			if err != nil {
				return err
			}
			made.Mode = fs.ModeDir | folder.mode
		}
	}
	return nil
}
