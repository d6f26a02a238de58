// Package drive describes a machine's drives, and matches them against the rules of os.install and os.volumes.
package drive

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/node/initrd"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Drive is a disk or a CD drive, as a rule sees it.
type Drive struct {
	initrd.Disk
	controller, serial  string
	transport           bootspec.Transport
	Removable, readOnly bool
}

func (d Drive) String() string {
	facts := []string{bytesize.Size(d.Size)}
	for _, fact := range [][2]string{{"transport", string(d.transport)}, {"controller", d.controller}, {"model", d.Model}, {"serial", d.serial}} {
		if fact[1] != "" {
			facts = append(facts, fmt.Sprintf("%s %q", fact[0], fact[1]))
		}
	}
	return fmt.Sprintf("%s (%s)", d.Device, strings.Join(facts, ", "))
}

var (
	pciAddress = regexp.MustCompile(`[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]`)
	usbDevice  = regexp.MustCompile(`^.*/usb\d+(/[\d.-]+)+/`)
	// The first match on a device's sysfs path wins, because USB and SATA disks also look like SCSI disks.
	transports = []struct {
		name    bootspec.Transport
		sysPath *regexp.Regexp
	}{
		{bootspec.USB, usbDevice},
		{bootspec.NVMe, regexp.MustCompile(`/nvme\d+n\d+$`)},
		{bootspec.MMC, regexp.MustCompile(`/mmcblk[^/]+$`)},
		{bootspec.Virtio, regexp.MustCompile(`/vd[a-z]+$`)},
		{bootspec.SATA, regexp.MustCompile(`/ata\d+/`)},
		{bootspec.SCSI, regexp.MustCompile(`/host\d+/`)},
	}
	// neverWritten are CD drives, whatever they claim, the boot areas of eMMC, and the memory into which firmware loads
	// an ISO from the network.
	neverWritten = regexp.MustCompile(`^/dev/(sr\d+|mmcblk\d+boot\d+|pmem\d.*)$`)
)

// Describe skips devices that have no hardware behind them, such as RAM disks.
func Describe(disks []initrd.Disk) (devices []Drive) {
	for _, disk := range disks {
		if _, err := os.Stat(filepath.Join(disk.Sys, "device")); err != nil {
			continue
		}
		d := Drive{Disk: disk, controller: controllerOf(disk), readOnly: disk.Attribute("ro") == "1" || neverWritten.MatchString(disk.Device)}
		for _, t := range transports {
			if d.transport == "" && t.sysPath.MatchString(disk.Sys) {
				d.transport = t.name
			}
		}
		// The kernel does not mark SD cards as removable.
		d.Removable = disk.Attribute("removable") == "1" || d.transport == bootspec.USB || disk.Attribute("device/type") == "SD"
		d.Model = cmp.Or(ataModel(disk), disk.Model, disk.Attribute("device/name"))
		d.serial = serialOf(disk)
		devices = append(devices, d)
	}
	return devices
}

func controllerOf(disk initrd.Disk) string {
	// A multipath NVMe namespace is not beneath a controller in sysfs, but has links to its controllers.
	links, _ := filepath.Glob(filepath.Join(disk.Sys, "device/nvme[0-9]*"))
	for _, link := range append([]string{disk.Sys}, links...) {
		sysPath, _ := filepath.EvalSymlinks(link)
		if steps := pciAddress.FindAllString(sysPath, -1); steps != nil {
			return steps[len(steps)-1]
		}
	}
	return ""
}

// vpdPage returns one of a SCSI disk's pages of vital product data, from offset on.
func vpdPage(disk initrd.Disk, number string, offset int) []byte {
	data, _ := os.ReadFile(filepath.Join(disk.Sys, "device/vpd_pg"+number))
	return data[min(offset, len(data)):]
}

func trimmed(field []byte) string { return string(bytes.Trim(field, " \x00\n")) }

// ataModel returns the full model name, as lsblk prints it. The model attribute has only its first 16 characters.
func ataModel(disk initrd.Disk) string {
	const offset, size = 60 + 2*27, 40
	name := vpdPage(disk, "89", offset)
	if len(name) < size {
		return ""
	}
	for i := 0; i < size; i += 2 {
		name[i], name[i+1] = name[i+1], name[i]
	}
	return trimmed(name[:size])
}

func serialOf(disk initrd.Disk) string {
	serial := cmp.Or(disk.Attribute("serial"), disk.Attribute("device/serial"), trimmed(vpdPage(disk, "80", 4)))
	if usb := usbDevice.FindString(disk.Sys); serial == "" && usb != "" {
		data, _ := os.ReadFile(usb + "serial")
		return trimmed(data)
	}
	return serial
}
