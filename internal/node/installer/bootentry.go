package installer

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/node/drive"
	"github.com/bundler/bundler/internal/node/initrd"
)

const (
	entryTitle = "bundler"
	// attributes starts a variable's file: non-volatile, with access at boot time and at run time.
	attributes = "\x07\x00\x00\x00"
)

var le = binary.LittleEndian

// addBootEntry puts the disk first in the boot order, so that the machine does not boot the installer again.
func (in *Installer) addBootEntry(disk drive.Drive, esp gpt.Partition) {
	if err := variables(in.Top).bootFirst(loadOption(esp, disk.SectorSize, in.plan.Loader)); err != nil {
		in.Say("warning: the firmware took no boot entry for the disk, so remove the medium or choose the disk in the boot menu: %v", err)
	}
}

func ucs2(text string) []byte {
	data, _ := binary.Append(nil, le, utf16.Encode([]rune(text+"\x00")))
	return data
}

// loadOption returns an EFI_LOAD_OPTION that names only the partition. The firmware finds the controller by itself.
func loadOption(esp gpt.Partition, sectorSize int, loader string) []byte {
	const media, hardDrive, filePath, end, whole, gpt, active = 4, 1, 4, 0x7f, 0xff, 2, 1
	node := func(kind, subtype byte, data []byte) []byte {
		return append(le.AppendUint16([]byte{kind, subtype}, uint16(4+len(data))), data...)
	}
	guid, _ := hex.DecodeString(strings.ReplaceAll(esp.GUID, "-", ""))
	for _, field := range [][]byte{guid[:4], guid[4:6], guid[6:8]} {
		slices.Reverse(field)
	}
	partition := le.AppendUint32(nil, uint32(esp.Number))
	partition = le.AppendUint64(le.AppendUint64(partition, uint64(esp.Offset)/uint64(sectorSize)), uint64(esp.Size)/uint64(sectorSize))
	path := slices.Concat(
		node(media, hardDrive, slices.Concat(partition, guid, []byte{gpt, gpt})),
		node(media, filePath, ucs2(strings.ReplaceAll(loader, "/", `\`))),
		node(end, whole, nil))
	return slices.Concat(le.AppendUint16(le.AppendUint32(nil, active), uint16(len(path))), ucs2(entryTitle), path)
}

// variables gives access to the UEFI variables. Its value is the directory that contains sys.
type variables string

// get returns nil for a variable that does not exist.
func (v variables) get(name string) ([]byte, error) {
	data, err := os.ReadFile(initrd.VariableFile(string(v), name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data[min(len(attributes), len(data)):], err
}

// set skips a write that would change nothing, to spare the firmware's flash memory.
func (v variables) set(name string, value []byte) error {
	if old, err := v.get(name); err == nil && bytes.Equal(old, value) {
		return nil
	}
	return os.WriteFile(initrd.VariableFile(string(v), name), append([]byte(attributes), value...), 0o644)
}

// bootFirst also sets BootNext, because some firmware resets BootOrder at every boot.
func (v variables) bootFirst(option []byte) error {
	order, err := v.get("BootOrder")
	if err != nil {
		return err
	}
	number, err := v.entryNumber(order)
	if err != nil {
		return err
	}
	if err := v.set(entryName(number), option); err != nil {
		return err
	}
	ours := le.AppendUint16(nil, number)
	reordered := slices.Clone(ours)
	for other := range slices.Chunk(order[:len(order)&^1], 2) {
		if !bytes.Equal(other, ours) {
			reordered = append(reordered, other...)
		}
	}
	return errors.Join(v.set("BootOrder", reordered), v.set("BootNext", ours))
}

func entryName(number uint16) string { return fmt.Sprintf("Boot%04X", number) }

// entryNumber reuses the entry of an earlier installation, or else takes the first free one.
func (v variables) entryNumber(order []byte) (uint16, error) {
	const titleAt = 6
	for listed := range slices.Chunk(order[:len(order)&^1], 2) {
		if option, _ := v.get(entryName(le.Uint16(listed))); len(option) > titleAt && bytes.HasPrefix(option[titleAt:], ucs2(entryTitle)) {
			return le.Uint16(listed), nil
		}
	}
	for number := range uint16(math.MaxUint16) {
		if option, err := v.get(entryName(number)); err != nil || option == nil {
			return number, err
		}
	}
	return 0, errors.New("it has no free entry")
}
