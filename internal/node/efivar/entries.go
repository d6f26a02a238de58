package efivar

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/bundler/bundler/internal/disk/gpt"
)

var le = binary.LittleEndian

// Entry is a boot entry for a program on an ESP. It takes the place of an earlier entry with the same title.
type Entry struct {
	Title      string
	ESP        gpt.Partition
	SectorSize int
	Path       string
}

func ucs2(text string) []byte {
	data, _ := binary.Append(nil, le, utf16.Encode([]rune(text+"\x00")))
	return data
}

// loadOption returns an EFI_LOAD_OPTION that names only the partition. The firmware finds the controller by itself.
func (e Entry) loadOption() []byte {
	const media, hardDrive, filePath, end, whole, gpt, active = 4, 1, 4, 0x7f, 0xff, 2, 1
	node := func(kind, subtype byte, data []byte) []byte {
		return append(le.AppendUint16([]byte{kind, subtype}, uint16(4+len(data))), data...)
	}
	guid, _ := hex.DecodeString(strings.ReplaceAll(e.ESP.GUID, "-", ""))
	for _, field := range [][]byte{guid[:4], guid[4:6], guid[6:8]} {
		slices.Reverse(field)
	}
	partition := le.AppendUint32(nil, uint32(e.ESP.Number))
	partition = le.AppendUint64(le.AppendUint64(partition, uint64(e.ESP.Offset)/uint64(e.SectorSize)), uint64(e.ESP.Size)/uint64(e.SectorSize))
	path := slices.Concat(
		node(media, hardDrive, slices.Concat(partition, guid, []byte{gpt, gpt})),
		node(media, filePath, ucs2(strings.ReplaceAll(e.Path, "/", `\`))),
		node(end, whole, nil))
	return slices.Concat(le.AppendUint16(le.AppendUint32(nil, active), uint16(len(path))), ucs2(e.Title), path)
}

// BootFirst puts e first in the boot order. It also sets BootNext, because some firmware resets the order at every boot.
func (s Store) BootFirst(e Entry) error {
	order, err := s.Get("BootOrder")
	if err != nil {
		return err
	}
	ours, err := s.add(e)
	if err != nil {
		return err
	}
	return errors.Join(s.Set("BootOrder", slices.Concat(ours, without(order, ours))), s.Set("BootNext", ours))
}

// BootOnce has the next boot use e, and leaves the boot order alone. The firmware forgets the request before it starts
// the entry, so the boot after that follows the order whatever happens.
func (s Store) BootOnce(e Entry) error {
	ours, err := s.add(e)
	if err != nil {
		return err
	}
	return s.Set("BootNext", ours)
}

// NextIsNot reports whether the next boot has been given an entry other than the one with this title.
func (s Store) NextIsNot(title string) bool {
	next, _ := s.Get("BootNext")
	number, found := s.find(title)
	return len(next) == 2 && (!found || le.Uint16(next) != number)
}

// Forget removes the entry with this title, if there is one, and whatever refers to it.
func (s Store) Forget(title string) error {
	number, found := s.find(title)
	if !found {
		return nil
	}
	ours := le.AppendUint16(nil, number)
	if next, _ := s.Get("BootNext"); bytes.Equal(next, ours) {
		if err := os.Remove(s.File("BootNext")); err != nil {
			return err
		}
	}
	// Some firmware adds every entry that it finds to the order.
	if order, _ := s.Get("BootOrder"); len(without(order, ours)) < len(order)&^1 {
		if err := s.Set("BootOrder", without(order, ours)); err != nil {
			return err
		}
	}
	return os.Remove(s.File(entryName(number)))
}

func without(order, number []byte) (rest []byte) {
	for other := range slices.Chunk(order[:len(order)&^1], 2) {
		if !bytes.Equal(other, number) {
			rest = append(rest, other...)
		}
	}
	return rest
}

func entryName(number uint16) string { return fmt.Sprintf("Boot%04X", number) }

// add stores e, and returns its number as BootOrder and BootNext hold it.
func (s Store) add(e Entry) (_ []byte, err error) {
	number, found := s.find(e.Title)
	if !found {
		if number, err = s.freeNumber(); err != nil {
			return nil, err
		}
	}
	return le.AppendUint16(nil, number), s.Set(entryName(number), e.loadOption())
}

// find returns the number of the first readable entry with this title.
func (s Store) find(title string) (uint16, bool) {
	const titleAt = 6
	files, _ := os.ReadDir(s.dir())
	for _, file := range files {
		name, _, _ := strings.Cut(file.Name(), "-")
		number, err := strconv.ParseUint(strings.TrimPrefix(name, "Boot"), 16, 16)
		if err != nil {
			continue
		}
		if option, _ := s.Get(entryName(uint16(number))); len(option) > titleAt && bytes.HasPrefix(option[titleAt:], ucs2(title)) {
			return uint16(number), true
		}
	}
	return 0, false
}

func (s Store) freeNumber() (uint16, error) {
	for number := range uint16(math.MaxUint16) {
		if option, err := s.Get(entryName(number)); err != nil || option == nil {
			return number, err
		}
	}
	return 0, errors.New("it has no free entry")
}
