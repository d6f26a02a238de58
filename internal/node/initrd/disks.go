package initrd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Disk is a whole block device.
type Disk struct {
	// Device is the path under /dev, and Sys is the device's sysfs directory, with symbolic links resolved.
	Device, Sys string
	Model       string
	Size        int64
	SectorSize  int
}

func (d Disk) String() string {
	return fmt.Sprintf("%s (%s)", d.Device, strings.TrimSpace(d.Model+" "+bytesize.Size(d.Size)))
}

// Disks lists the block devices that are not empty drives. top contains sys and dev, and is / on a node.
func Disks(top string) []Disk {
	links, _ := filepath.Glob(filepath.Join(top, "sys/block/*"))
	var disks []Disk
	for _, link := range links {
		sys, err := filepath.EvalSymlinks(link)
		if err != nil || lacksDisc(top, sys) {
			continue
		}
		// sysfs gives the size in units of 512 bytes, whatever the sector size.
		size := number(sys, "size") * 512
		// With NVMe multipath, the kernel marks each path as hidden, and adds one device for them all.
		if size == 0 || number(sys, "hidden") == 1 {
			continue
		}
		disks = append(disks, Disk{
			Device: devicePath(sys), Sys: sys, Model: attribute(sys, "device/model"),
			Size: size, SectorSize: int(number(sys, "queue/logical_block_size")),
		})
	}
	return disks
}

// Attribute returns one of the device's sysfs attributes, or "" if it does not exist.
func (d Disk) Attribute(name string) string { return attribute(d.Sys, name) }

// Open opens the device under top for reading. Without O_NONBLOCK, a CD drive would close its tray and wait for a disc.
func (d Disk) Open(top string) (*os.File, error) {
	return os.OpenFile(filepath.Join(top, d.Device), os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func devicePath(sys string) string {
	return "/dev/" + strings.ReplaceAll(filepath.Base(sys), "!", "/")
}

func attribute(sys, name string) string {
	data, _ := os.ReadFile(filepath.Join(sys, name))
	return strings.TrimSpace(string(data))
}

func number(sys, name string) int64 {
	n, _ := strconv.ParseInt(attribute(sys, name), 10, 64)
	return n
}

// partitions returns the device of each of the disk's partitions, by partition number.
func (d Disk) partitions() map[int]string {
	devices := map[int]string{}
	entries, _ := os.ReadDir(d.Sys)
	for _, entry := range entries {
		sys := filepath.Join(d.Sys, entry.Name())
		if n := number(sys, "partition"); n > 0 {
			devices[int(n)] = devicePath(sys)
		}
	}
	return devices
}

// Found is a disk that holds the root that was asked for.
type Found struct {
	Disk   Disk
	Table  *gpt.Table
	Booted bootspec.Booted
}

var (
	errNoPartitions = errors.New("has partitions that the kernel does not show")
	errOtherRoot    = errors.New("holds another root, or a damaged one; if no other root boots next, flash it again")
)

// probe checks whether the disk holds root. Its error is worded to follow the disk's name.
func probe(top string, disk Disk, root bootspec.Root) (Found, error) {
	file, err := disk.Open(top)
	if err != nil {
		return Found{}, fmt.Errorf("cannot be read: %w", err)
	}
	defer file.Close()
	table, err := gpt.Read(file, disk.Size)
	if errors.Is(err, gpt.ErrForeign) {
		return Found{}, errors.New("has none of bundler's partitions")
	} else if err != nil {
		return Found{}, fmt.Errorf("cannot be used: %w", err)
	}
	if table.SectorSize != disk.SectorSize {
		return Found{}, fmt.Errorf("has sectors of %d bytes, and its image was built for %d; build it again with that sector size", disk.SectorSize, table.SectorSize)
	}
	booted := bootspec.Booted{Version: bootspec.Version, Disk: disk.Device, Devices: disk.devicesOf(top, table), Root: root}
	for _, slot := range []bootspec.Partition{bootspec.RootA, bootspec.RootB} {
		if verity.CheckTop(table.Partitions[slot].Reader(file), root) == nil {
			booted.Slot = slot
			break
		}
	}
	switch {
	case booted.Slot == "":
		return Found{disk, table, booted}, errOtherRoot
	case booted.Devices == nil:
		return Found{}, errNoPartitions
	}
	return Found{disk, table, booted}, nil
}

// devicesOf returns nil unless the kernel shows every partition in the table.
func (d Disk) devicesOf(top string, table *gpt.Table) map[bootspec.Partition]string {
	shown, devices := d.partitions(), map[bootspec.Partition]string{}
	for name, partition := range table.Partitions {
		device := shown[partition.Number]
		if _, err := os.Stat(filepath.Join(top, device)); device == "" || err != nil {
			return nil
		}
		devices[name] = device
	}
	return devices
}
