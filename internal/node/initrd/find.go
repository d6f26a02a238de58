package initrd

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

const (
	poll = 50 * time.Millisecond
	// patience allows for a RAID controller that spins up its disks.
	patience = 90 * time.Second
	// maxWait ends the wait even if devices keep appearing and disappearing.
	maxWait = 5 * time.Minute
	// Another copy of the image may appear late, as USB takes seconds. So the devices must be unchanged for a while,
	// depending on whether the firmware names the disk that was found, does not say, or names another.
	settleIfNamed, settleIfUnknown, settleIfOther = 200 * time.Millisecond, 3 * time.Second, 15 * time.Second
)

// Finder waits for the node's disk to appear.
type Finder struct {
	// Top contains sys and dev, and is / on a node.
	Top string
	// Scan loads drivers, and reports whether it saw new devices.
	Scan func() bool
	// RepairTable restores a disk's partition table from its intact copy, and has the kernel reread it.
	RepairTable func(Disk) error
	Now         func() time.Time
	Sleep       func(time.Duration)
}

// Find returns the disk that holds root. If several do, it takes the one that the firmware booted from.
func (f Finder) Find(root bootspec.Root) (Found, error) {
	from := readOrigin(f.Top)
	start := f.Now()
	changed := start
	var before []Disk
	repaired := map[Disk]error{}
	for ; ; f.Sleep(poll) {
		busy := f.Scan()
		disks := Disks(f.Top)
		if busy || !slices.Equal(disks, before) {
			changed, before = f.Now(), disks
		}
		var matches []Found
		var reasons []error
		settle, limit := patience, maxWait
		for _, disk := range disks {
			found, err := probe(f.Top, disk, root)
			if err == nil {
				matches = append(matches, found)
				continue
			}
			// The kernel shows no partitions if the power failed while the table was being grown.
			if _, tried := repaired[disk]; !tried && errors.Is(err, errNoPartitions) && f.Now().Sub(changed) >= settleIfUnknown {
				repaired[disk] = f.RepairTable(disk)
			}
			reasons = append(reasons, fmt.Errorf("%s %w", disk, errors.Join(err, repaired[disk])))
			if found.Table != nil && found.Table.Partitions[bootspec.ESP].GUID == from.esp {
				// The firmware most likely booted from this disk, so a long wait will not help.
				settle = settleIfOther
			}
		}
		if len(matches) > 0 {
			matches, settle = from.narrow(matches)
			limit = patience
		}
		if now := f.Now(); now.Sub(changed) < settle && now.Sub(start) < limit {
			continue
		}
		return onlyMatch(matches, reasons)
	}
}

// narrow keeps the disks that best match what the firmware reports, and returns how long to wait for a better one.
func (o origin) narrow(all []Found) ([]Found, time.Duration) {
	byESP := slices.DeleteFunc(slices.Clone(all), func(f Found) bool { return !o.sameESP(f.Table.Partitions[bootspec.ESP].GUID) })
	byPath := slices.DeleteFunc(slices.Clone(byESP), func(f Found) bool { return !o.leadsTo(f.Disk) })
	switch {
	case len(byESP) == 0:
		return all, settleIfOther
	case len(byPath) > 0 && !o.usb:
		return byPath, settleIfNamed
	case len(byPath) > 0:
		return byPath, settleIfUnknown
	case len(o.pci) > 0:
		return byESP, settleIfOther
	}
	return byESP, settleIfUnknown
}

func onlyMatch(matches []Found, reasons []error) (Found, error) {
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		var names []string
		for _, m := range matches {
			names = append(names, m.Disk.String())
		}
		return Found{}, fmt.Errorf("%s hold the same image, and the firmware does not say which it booted from; unplug or wipe all but one", strings.Join(names, " and "))
	case len(reasons) == 0:
		return Found{}, errors.New("no disk appeared; the driver of its controller may be missing, so name it under os.modules in the profile and build again")
	}
	return Found{}, fmt.Errorf("no disk holds the root that this kernel belongs to; if the right one is not listed, name its controller's driver under os.modules in the profile\n%w", errors.Join(reasons...))
}
