package firstboot

import (
	"io"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// checkDrive keeps a new node from starting on less than os.size. A raw image may end before that size, so neither dd
// nor a virtual machine notices that the drive is too small.
func (m *machine) checkDrive() error {
	if m.provisioned() {
		return nil
	}
	if have, want := m.driveSizes(); have < want {
		return failure.Input.Errorf("this drive has %s, and the profile's os.size is %s; enlarge a virtual disk with `truncate -s %d FILE` and boot it again, or flash a larger drive",
			bytesize.Size(have), bytesize.Size(want), want)
	}
	return nil
}

// driveSizes returns the drive's size and os.size, or zeros if either is unknown.
func (m *machine) driveSizes() (have, want int64) {
	booted, err := ReadBooted(m.disk)
	if err != nil || booted.Disk == "" {
		return 0, 0
	}
	esp, err := m.disk.Open(booted.Devices[bootspec.ESP])
	if err != nil {
		return 0, 0
	}
	defer esp.Close()
	drive, err := m.disk.Open(booted.Disk)
	if err != nil {
		return 0, 0
	}
	defer drive.Close()
	contents, err := diskfile.ReadContents(esp)
	if err == nil {
		have, err = drive.Seek(0, io.SeekEnd)
	}
	if err != nil {
		return 0, 0
	}
	return have, contents.DriveSize
}
