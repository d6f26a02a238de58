package initrd

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

const (
	mappedRoot = "bundler-root"
	// ext4ResizeFS is EXT4_IOC_RESIZE_FS.
	ext4ResizeFS = 0x40086610
)

func ioctl(file *os.File, request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, file.Fd(), request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}

// mapperRequest is the argument of a device-mapper ioctl, with room for one target.
type mapperRequest struct {
	header     unix.DmIoctl
	target     unix.DmTargetSpec
	parameters [1024]byte
}

func newMapperRequest(flags uint32) *mapperRequest {
	r := &mapperRequest{header: unix.DmIoctl{Version: [3]uint32{unix.DM_VERSION_MAJOR}, Flags: flags, Data_start: unix.SizeofDmIoctl}}
	r.header.Data_size = uint32(unsafe.Sizeof(*r))
	copy(r.header.Name[:], mappedRoot)
	return r
}

// openVerity returns a dm-verity device, through which the kernel verifies each block of the slot.
func openVerity(slot string, root bootspec.Root) (string, error) {
	control, err := os.OpenFile("/dev/mapper/control", os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	defer control.Close()
	if err := ioctl(control, unix.DM_DEV_CREATE, unsafe.Pointer(newMapperRequest(0))); err != nil {
		return "", fmt.Errorf("creating the device: %w", err)
	}
	load := newMapperRequest(unix.DM_READONLY_FLAG)
	load.header.Target_count = 1
	load.target.Length = uint64(root.TreeOffset() / 512)
	copy(load.target.Target_type[:], "verity")
	copy(load.parameters[:len(load.parameters)-1], verityTable(slot, root))
	if err := ioctl(control, unix.DM_TABLE_LOAD, unsafe.Pointer(load)); err != nil {
		return "", fmt.Errorf("loading the table: %w", err)
	}
	// Without DM_SUSPEND_FLAG, this ioctl resumes the device, which activates the table.
	resume := newMapperRequest(0)
	if err := ioctl(control, unix.DM_DEV_SUSPEND, unsafe.Pointer(resume)); err != nil {
		return "", fmt.Errorf("starting the device: %w", err)
	}
	return fmt.Sprintf("/dev/dm-%d", unix.Minor(resume.header.Dev)), nil
}

// growData extends the data partition, and its filesystem at dir, to the end of the disk. Each step is idempotent, so
// the next boot finishes the work after a power cut.
func growData(found Found, dir string) error {
	disk, err := os.OpenFile(found.Disk.Device, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	table, err := gpt.Grow(disk, found.Disk.Size)
	if err == nil && table.Partitions[bootspec.Data] != found.Table.Partitions[bootspec.Data] {
		err = resizePartition(disk, table.Partitions[bootspec.Data])
	}
	if err := errors.Join(err, disk.Close()); err != nil {
		return err
	}
	mounted, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer mounted.Close()
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return err
	}
	blocks := uint64(table.Partitions[bootspec.Data].Size) / uint64(stat.Bsize)
	return os.NewSyscallError("resizing ext4", ioctl(mounted, ext4ResizeFS, unsafe.Pointer(&blocks)))
}

func repairTable(d Disk) error {
	logf(levelWarning, "warning: repairing the partition table of %s", d)
	disk, err := os.OpenFile(d.Device, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	if _, err = gpt.Grow(disk, d.Size); err == nil {
		err = os.NewSyscallError("reading the table again", ioctl(disk, unix.BLKRRPART, nil))
	}
	return errors.Join(err, disk.Close())
}

func resizePartition(disk *os.File, p gpt.Partition) error {
	partition := &unix.BlkpgPartition{Start: p.Offset, Length: p.Size, Pno: int32(p.Number)}
	var pin runtime.Pinner
	defer pin.Unpin()
	pin.Pin(partition)
	request := unix.BlkpgIoctlArg{Op: unix.BLKPG_RESIZE_PARTITION, Datalen: int32(unsafe.Sizeof(*partition)), Data: (*byte)(unsafe.Pointer(partition))}
	return os.NewSyscallError("telling the kernel the new size", ioctl(disk, unix.BLKPG, unsafe.Pointer(&request)))
}

func insertModule(file, options string) error {
	module, err := os.Open("/" + file)
	if err != nil {
		return err
	}
	defer module.Close()
	// A module returns ENODEV if the machine lacks its hardware.
	if err := unix.FinitModule(int(module.Fd()), options, 0); !errors.Is(err, unix.EEXIST) && !errors.Is(err, unix.ENODEV) {
		return err
	}
	return nil
}
