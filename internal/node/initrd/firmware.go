package initrd

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/node/efivar"
)

// origin is what the firmware reports about the disk that it booted from. Any of it may be missing.
type origin struct {
	// esp is the GUID of the loader's partition. Copies of one image share it.
	esp string
	// pci is the path from the root bridge to the disk's controller, as device.function pairs such as "1f.2".
	pci []string
	usb bool
}

// countedEntry returns the entry that has booted, as the loader has renamed it. It is zero if the boot was not counted.
func countedEntry(top string) uki.Entry {
	path := efivar.Store(top).Text("LoaderBootCountPath")
	entry, _ := uki.ParseEntry(path[strings.LastIndexAny(path, `\/`)+1:])
	return entry
}

// onTrial reports whether the root that boots has yet to be marked good.
func onTrial(top string) bool { return countedEntry(top).Standing() == uki.OnTrial }

func readOrigin(top string) origin {
	variable := func(name string) []byte {
		value, _ := efivar.Store(top).Get(name)
		return value
	}
	var o origin
	if current := variable("BootCurrent"); len(current) == 2 {
		o = parseLoadOption(variable(fmt.Sprintf("Boot%04X", binary.LittleEndian.Uint16(current))))
	}
	o.esp = strings.ToLower(efivar.Store(top).Text("LoaderDevicePartUUID"))
	return o
}

// parseLoadOption reads the device path of an EFI_LOAD_OPTION, in one pass and never past its end.
func parseLoadOption(option []byte) origin {
	// Attributes and a length come before the title, which is UTF-16.
	at := 6
	for at+2 <= len(option) && (option[at] != 0 || option[at+1] != 0) {
		at += 2
	}
	var o origin
	for path := option[min(at+2, len(option)):]; len(path) >= 4; {
		size := int(binary.LittleEndian.Uint16(path[2:]))
		if size < 4 || size > len(path) {
			break
		}
		const pci, usb, network, end = 0x0101, 0x0305, 0x030b, 0x7f
		switch kind := binary.BigEndian.Uint16(path); {
		case path[0] == end:
			return o
		case kind == network:
			return origin{}
		case kind == usb:
			o.usb = true
		case kind == pci && size == 6:
			o.pci = append(o.pci, fmt.Sprintf("%02x.%x", path[5], path[4]))
		}
		path = path[size:]
	}
	return origin{}
}

var (
	pciAddress = regexp.MustCompile(`^[0-9a-f]{4,}:[0-9a-f]{2}:([0-9a-f]{2}\.[0-7])$`)
	usbBus     = regexp.MustCompile(`/usb[0-9]+/`)
)

// sameESP is false only if the loader is known to have come from another disk.
func (o origin) sameESP(guid string) bool { return o.esp == "" || o.esp == guid }

// leadsTo reports whether the firmware booted from this disk's controller. Only a prefix is compared, because behind
// Intel's VMD, Linux sees a longer PCI path than the firmware does.
func (o origin) leadsTo(disk Disk) bool {
	var steps []string
	for part := range strings.SplitSeq(disk.Sys, "/") {
		if match := pciAddress.FindStringSubmatch(part); match != nil {
			steps = append(steps, match[1])
		}
	}
	return len(o.pci) > 0 && slices.Equal(steps[:min(len(steps), len(o.pci))], o.pci) && o.usb == usbBus.MatchString(disk.Sys)
}
