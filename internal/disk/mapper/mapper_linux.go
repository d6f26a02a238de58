package mapper

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// request is the argument of a device-mapper ioctl, with room for one target.
type request struct {
	header     unix.DmIoctl
	target     unix.DmTargetSpec
	parameters [1024]byte
}

func newRequest(name string, flags uint32) *request {
	// With the secure flag, the kernel wipes its copy of the request, which may hold a key.
	r := &request{header: unix.DmIoctl{Version: [3]uint32{unix.DM_VERSION_MAJOR}, Flags: flags | unix.DM_SECURE_DATA_FLAG, Data_start: unix.SizeofDmIoctl}}
	r.header.Data_size = uint32(unsafe.Sizeof(*r))
	copy(r.header.Name[:], name)
	return r
}

func (r *request) send(command uintptr) error {
	control, err := os.OpenFile("/dev/mapper/control", os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer control.Close()
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, control.Fd(), command, uintptr(unsafe.Pointer(r))); errno != 0 {
		return errno
	}
	return nil
}

func (r *request) device() string { return fmt.Sprintf("/dev/dm-%d", unix.Minor(r.header.Dev)) }

// Create starts a device, and returns its path, such as /dev/dm-1. If it fails, it leaves no device behind.
func Create(t Table) (string, error) {
	create, load := newRequest(t.Name, 0), newRequest(t.Name, 0)
	if len(t.Name) >= unix.DM_NAME_LEN || len(t.UUID) >= unix.DM_UUID_LEN || len(t.Parameters) >= len(load.parameters) {
		return "", fmt.Errorf("the name or the table of the device %s is too long", t.Name)
	}
	copy(create.header.Uuid[:], t.UUID)
	if err := create.send(unix.DM_DEV_CREATE); err != nil {
		return "", fmt.Errorf("creating the device %s: %w", t.Name, err)
	}
	if t.ReadOnly {
		load.header.Flags |= unix.DM_READONLY_FLAG
	}
	load.header.Target_count = 1
	load.target.Length = uint64(t.Size / sector)
	copy(load.target.Target_type[:], t.Target)
	copy(load.parameters[:], t.Parameters)
	if err := load.send(unix.DM_TABLE_LOAD); err != nil {
		return "", errors.Join(fmt.Errorf("loading the %s table of %s: %w", t.Target, t.Name, err), Remove(t.Name))
	}
	// Without DM_SUSPEND_FLAG, this ioctl resumes the device, which activates the table.
	resume := newRequest(t.Name, 0)
	if err := resume.send(unix.DM_DEV_SUSPEND); err != nil {
		return "", errors.Join(fmt.Errorf("starting the device %s: %w", t.Name, err), Remove(t.Name))
	}
	return resume.device(), nil
}

// Lookup returns the path and the table of a device. The error is fs.ErrNotExist if there is none of that name.
func Lookup(name string) (string, Table, error) {
	r := newRequest(name, unix.DM_STATUS_TABLE_FLAG)
	err := r.send(unix.DM_TABLE_STATUS)
	switch {
	case errors.Is(err, unix.ENXIO):
		err = fs.ErrNotExist
	case err == nil && (r.header.Target_count != 1 || r.header.Flags&unix.DM_BUFFER_FULL_FLAG != 0):
		err = errors.New("it does not have exactly one short target")
	}
	if err != nil {
		return "", Table{}, fmt.Errorf("the device %s: %w", name, err)
	}
	return r.device(), Table{
		Name: name, UUID: unix.ByteSliceToString(r.header.Uuid[:]), ReadOnly: r.header.Flags&unix.DM_READONLY_FLAG != 0,
		Size: int64(r.target.Length) * sector, Target: unix.ByteSliceToString(r.target.Target_type[:]), Parameters: unix.ByteSliceToString(r.parameters[:]),
	}, nil
}

// Remove removes a device, as soon as nothing has it open.
func Remove(name string) error {
	if err := newRequest(name, unix.DM_DEFERRED_REMOVE).send(unix.DM_DEV_REMOVE); err != nil {
		return fmt.Errorf("removing the device %s: %w", name, err)
	}
	return nil
}
