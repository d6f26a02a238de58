package flash

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
)

// system is the directory that holds dev, proc and sys: "/" on a real machine.
type system string

func (s system) path(parts ...string) string {
	return filepath.Join(append([]string{string(s)}, parts...)...)
}

// device is a whole disk, as sysfs describes it.
type device struct {
	name, model string
	size        int64
	sectorSize  int
	backing     string // the file of a loop device
}

// attribute reads a sysfs attribute, and returns "" if the device lacks it.
func attribute(dir, name string) string {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return strings.TrimSpace(string(data))
}

// devicePath maps a sysfs directory to its device file. Sysfs spells a name such as cciss/c0d0 with "!".
func devicePath(dir string) string { return "/dev/" + strings.ReplaceAll(filepath.Base(dir), "!", "/") }

// freeDisk describes the block device "major:minor", or says why it must not be flashed. path is for messages.
func (s system) freeDisk(path, number string) (device, error) {
	dir, err := filepath.EvalSymlinks(s.path("sys/dev/block", number))
	if err != nil {
		return device{}, failure.Input.Errorf("cannot tell what %s is: %w; check that the disk is attached and that /sys is mounted", path, err)
	}
	sectors, sizeErr := strconv.ParseInt(attribute(dir, "size"), 10, 64)
	sectorSize, sectorErr := strconv.Atoi(attribute(dir, "queue/logical_block_size"))
	switch {
	case attribute(dir, "partition") != "":
		return device{}, failure.Input.Errorf("%s is a partition, and the image has partitions of its own; name the whole disk, %s", path, devicePath(filepath.Dir(dir)))
	case strings.HasPrefix(attribute(dir, "dm/uuid"), "part"):
		return device{}, failure.Input.Errorf("%s is a partition, and the image has partitions of its own; name the whole disk, which `lsblk` shows", path)
	case sizeErr != nil || sectorErr != nil:
		return device{}, failure.Input.Errorf("cannot tell the size of %s from %s; check that it is a disk", path, dir)
	case sectors == 0:
		return device{}, failure.Input.Errorf("%s has no medium; insert one, or name another disk", path)
	case attribute(dir, "ro") == "1":
		return device{}, failure.Input.Errorf("%s is read-only; release its write-protect switch, or run `blockdev --setrw %s`", path, devicePath(dir))
	}
	if err := s.checkUnused(dir); err != nil {
		return device{}, failure.Input.Errorf("%s is in use: %w", path, err)
	}
	d := device{name: devicePath(dir), size: sectors * 512, sectorSize: sectorSize, backing: attribute(dir, "loop/backing_file")}
	vendor := attribute(dir, "device/vendor")
	if strings.HasPrefix(vendor, "0x") { // virtio gives a PCI number
		vendor = ""
	}
	model := cmp.Or(attribute(dir, "device/model"), attribute(dir, "device/name"), attribute(dir, "dm/name"))
	if d.backing != "" {
		model = "loop device over " + d.backing
	}
	d.model = cmp.Or(strings.TrimSpace(vendor+" "+model), "unknown model")
	return d, nil
}

// checkUnused reports what uses the disk at dir or its partitions. O_EXCL catches other users, but cannot name them.
func (s system) checkUnused(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	parts := []string{dir}
	for _, entry := range entries {
		if part := filepath.Join(dir, entry.Name()); entry.IsDir() && attribute(part, "partition") != "" {
			parts = append(parts, part)
		}
	}
	mounts, err := s.table("proc/self/mountinfo")
	if err != nil {
		return fmt.Errorf("or may be, since the mounts cannot be listed (%w); mount /proc", err)
	}
	swaps, err := s.table("proc/swaps")
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // a kernel may have no swap
		return err
	}
	for _, part := range parts {
		name, number := devicePath(part), attribute(part, "dev")
		for _, mount := range mounts {
			// btrfs reports a device number of its own, so compare the mount's source too.
			if len(mount) >= 10 && (mount[2] == number || s.leadsTo(mount[len(mount)-2], name)) {
				return fmt.Errorf("%s is mounted on %s; if this is the right disk, run `umount %s`", name, mount[4], name)
			}
		}
		for _, swap := range swaps {
			if s.leadsTo(swap[0], name) {
				return fmt.Errorf("%s is swap space; if this is the right disk, run `swapoff %s`", name, name)
			}
		}
		if holders, _ := os.ReadDir(filepath.Join(part, "holders")); len(holders) > 0 {
			return heldError(name, filepath.Join(part, "holders", holders[0].Name()))
		}
		if loop := s.loopOver(func(backing string) bool { return s.leadsTo(backing, name) }); loop != "" {
			return fmt.Errorf("%s backs the loop device %s; if this is the right disk, run `losetup -d %s`", name, loop, loop)
		}
	}
	return nil
}

func heldError(name, holder string) error {
	if mapped := attribute(holder, "dm/name"); mapped != "" {
		return fmt.Errorf("%s is held by /dev/mapper/%s; if this is the right disk, release it with `vgchange -an`, `cryptsetup close` or `dmsetup remove`", name, mapped)
	}
	if strings.HasPrefix(filepath.Base(holder), "md") {
		return fmt.Errorf("%s is part of a RAID array; if this is the right disk, run `mdadm --stop %s`", name, devicePath(holder))
	}
	return fmt.Errorf("%s is held by %s; if this is the right disk, stop that device", name, devicePath(holder))
}

// leadsTo reports whether source is the device name. It stats only under /dev, as a network path could hang.
func (s system) leadsTo(source, name string) bool {
	if !strings.HasPrefix(source, "/dev/") {
		return false
	}
	a, errA := os.Stat(s.path(source))
	b, errB := os.Stat(s.path(name))
	return source == name || errA == nil && errB == nil && os.SameFile(a, b)
}

// loopOver returns a loop device whose backing file matches, or "".
func (s system) loopOver(matches func(backing string) bool) string {
	entries, _ := os.ReadDir(s.path("sys/block"))
	for _, entry := range entries {
		if backing := attribute(s.path("sys/block", entry.Name()), "loop/backing_file"); backing != "" && matches(backing) {
			return devicePath(entry.Name())
		}
	}
	return ""
}

var octalEscape = regexp.MustCompile(`\\[0-3][0-7]{2}`)

// table parses a file such as /proc/swaps into the unescaped fields of each non-empty line.
func (s system) table(name string) (rows [][]string, err error) {
	data, err := os.ReadFile(s.path(name))
	for line := range strings.Lines(string(data)) {
		// The kernel escapes only these three in a path, so strings.Fields would split at too many characters.
		fields := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' || r == '\n' })
		for i, field := range fields {
			fields[i] = octalEscape.ReplaceAllStringFunc(field, func(e string) string {
				return string([]byte{(e[1]-'0')<<6 | (e[2]-'0')<<3 | (e[3] - '0')})
			})
		}
		if len(fields) > 0 {
			rows = append(rows, fields)
		}
	}
	return rows, err
}
