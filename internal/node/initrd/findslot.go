package initrd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// ChooseSlot verifies every block of the root, unless it is on trial or its last boot is known to have finished. It
// takes the other slot if only that has a sound copy. If neither has, it makes the next boot start another root, and
// fails. If there is none, the damaged root is all that the node has, and it is started. top contains sys and dev.
func ChooseSlot(top string, booted bootspec.Booted, warnf func(string, ...any)) (bootspec.Booted, error) {
	entry := countedEntry(top)
	if entry.Standing() == uki.OnTrial || entry.Counted && entry.Boots() <= 1 {
		return booted, nil
	}
	first := booted.Slot
	damage := checkSlot(top, booted.Devices[first], booted.Root)
	switch {
	case damage == nil:
		booted.Found = bootspec.Sound
		return booted, nil
	case !verity.Damaged(damage):
		warnf("%s could not be checked: %v", first, damage)
		return booted, nil
	case checkSlot(top, booted.Devices[first.OtherSlot()], booted.Root) == nil:
		warnf("the root in %s is damaged, so its copy in %s is started", first, first.OtherSlot())
		booted.Slot, booted.Found = first.OtherSlot(), bootspec.Sound
		return booted, nil
	}
	gaveWay, err := giveWay(top, booted, entry)
	if gaveWay {
		return booted, fmt.Errorf("the root in %s is damaged, so the next boot starts the one in %s", first, first.OtherSlot())
	} else if err != nil {
		warnf("the boot entries could not be changed: %v", err)
	}
	warnf("the root in %s is damaged, and no other can take its place, so some files cannot be read; see `bundler-node status`", first)
	booted.Found = bootspec.Damaged
	return booted, nil
}

// leaveLostRoot handles a root whose hash no slot has. A counted one uses up its tries, but the root to fall back to
// would boot for ever. So it gives way, if the drive that the firmware booted has a good root that is sound.
func leaveLostRoot(top string, root bootspec.Root) error {
	own, from := countedEntry(top), readOrigin(top)
	var drives []Found
	for _, disk := range Disks(top) {
		found, err := probe(top, disk, root)
		if errors.Is(err, errOtherRoot) && found.Table.Partitions[bootspec.ESP].GUID == from.esp {
			drives = append(drives, found)
		}
	}
	if own.Counted || len(drives) != 1 || drives[0].Booted.Devices == nil {
		return nil
	}
	booted := drives[0].Booted
	for _, booted.Slot = range []bootspec.Partition{bootspec.RootA, bootspec.RootB} {
		if gaveWay, err := giveWay(top, booted, own); gaveWay || err != nil {
			return err
		}
	}
	return nil
}

func checkSlot(top, device string, root bootspec.Root) error {
	slot, err := os.Open(filepath.Join(top, device))
	if err != nil {
		return err
	}
	defer slot.Close()
	return verity.Check(context.Background(), slot, root)
}

// giveWay makes the root in the other slot boot next, if that is good and sound. own is the entry that has booted.
func giveWay(top string, booted bootspec.Booted, own uki.Entry) (gaveWay bool, err error) {
	if own.Standing() == uki.Needed {
		return false, nil
	}
	err = editESP(filepath.Join(top, booted.Devices[bootspec.ESP]), func(esp *fat.Editor) (err error) {
		gaveWay, err = preferOther(top, esp, booted, own)
		return err
	})
	return gaveWay, err
}

func preferOther(top string, esp *fat.Editor, booted bootspec.Booted, own uki.Entry) (bool, error) {
	entries, err := uki.List(esp.Contents)
	// A root that is not counted is either the fallback of one that is, or one that must not fall back.
	i := slices.IndexFunc(entries, func(e uki.Installed) bool {
		return e.Root != booted.Root && e.Standing() != uki.OnTrial && e.Sequence != uki.SpareSequence && (own.Counted || e.Counted) &&
			checkSlot(top, booted.Devices[booted.Slot.OtherSlot()], e.Root) == nil
	})
	if i < 0 {
		return false, err
	}
	other := entries[i]
	if other.Exhausted() {
		if err := uki.Recount(esp, other.Counting(other.Standing(), uki.GoodTries)); err != nil {
			return false, err
		}
	}
	for _, e := range entries {
		if e.Root == booted.Root && e.Sequence > other.Sequence && !e.Exhausted() {
			if err := uki.Recount(esp, e.Spent()); err != nil {
				return false, err
			}
		}
	}
	return true, nil
}
