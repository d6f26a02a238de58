package initrd

import (
	"errors"
	"io"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/mapper"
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

// openVerity returns a dm-verity device, through which the kernel verifies each block of the slot.
func openVerity(booted bootspec.Booted) (string, error) {
	return mapper.Create(mapper.Table{Name: mappedRoot, ReadOnly: true, Size: booted.Root.TreeOffset(), Target: "verity", Parameters: verityTable(booted)})
}

// growPartition extends the data partition to the end of the disk. Like GrowFilesystem, it runs at every boot, so the
// next boot finishes the work after a power cut.
func growPartition(found Found) error {
	disk, err := os.OpenFile(found.Disk.Device, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	table, err := gpt.Grow(disk, found.Disk.Size)
	if err == nil && table.Partitions[bootspec.Data] != found.Table.Partitions[bootspec.Data] {
		err = resizePartition(disk, table.Partitions[bootspec.Data])
	}
	return errors.Join(err, disk.Close())
}

// GrowFilesystem makes the filesystem that is mounted at dir fill its device.
func GrowFilesystem(path, dir string) error {
	device, err := os.Open(path)
	if err != nil {
		return err
	}
	defer device.Close()
	size, err := device.Seek(0, io.SeekEnd)
	if err != nil {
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
	blocks := uint64(size) / uint64(stat.Bsize)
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
