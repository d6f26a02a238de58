package initrd

import (
	"strings"

	"golang.org/x/sys/unix"
)

// lacksDisc reports whether the device is a CD drive with nothing to read. sysfs gives such a drive a size of 1 GiB,
// and the kernel logs an error on the console for each read of it.
func lacksDisc(top, sys string) bool {
	// These are CDROM_DRIVE_STATUS, and its answers for an empty drive, an open tray and a disc that is spinning up.
	const driveStatus, noDisc, trayOpen, notReady = 0x5326, 1, 2, 3
	drive := Disk{Device: devicePath(sys)}
	if !strings.HasPrefix(drive.Device, "/dev/sr") {
		return false
	}
	file, err := drive.Open(top)
	if err != nil {
		return false
	}
	defer file.Close()
	status, err := unix.IoctlRetInt(int(file.Fd()), driveStatus)
	return err == nil && (status == noDisc || status == trayOpen || status == notReady)
}
