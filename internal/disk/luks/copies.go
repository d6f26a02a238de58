package luks

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/disk/fat"
)

// A device starts with two copies of the header. Each is a binary part followed by JSON.
const (
	copySize, binarySize = 16 << 10, 4 << 10

	atVersion, atSize, atSequence, atLabel, atAlgorithm, atSalt = 6, 8, 16, 24, 72, 104
	atUUID, atSubsystem, atOffset, atChecksum                   = 168, 208, 256, 448

	labelSize, uuidSize, saltSize, checksumSize = 48, 40, 64, 64
)

var (
	be     = binary.BigEndian
	magics = [2]string{"LUKS\xba\xbe", "SKUL\xba\xbe"}
)

// ErrNoHeader means that the device was read, and neither copy of a LUKS2 header is intact.
var ErrNoHeader = errors.New("it has no intact LUKS2 header")

// Read returns the newer of the intact copies of a device's header.
func Read(device io.ReaderAt) (*Header, error) {
	var newest *Header
	var failed error
	for i := range magics {
		data := make([]byte, copySize)
		if _, err := device.ReadAt(data, int64(i)*copySize); err != nil {
			failed = fmt.Errorf("reading its LUKS2 header: %w", err)
			continue
		}
		switch h := decodeCopy(data, i); {
		case h == nil:
		case newest == nil || h.sequence > newest.sequence:
			newest = h
		case h.sequence == newest.sequence:
			newest.current[i] = true
		}
	}
	switch {
	case newest != nil:
		return newest, newest.checkLayout()
	case failed != nil:
		return nil, failed
	}
	return nil, ErrNoHeader
}

// HasMagic reports whether a device starts like a LUKS volume, even one whose header is damaged.
func HasMagic(device io.ReaderAt) bool {
	start := make([]byte, len(magics[0]))
	_, err := device.ReadAt(start, 0)
	return err == nil && string(start) == magics[0]
}

func checksum(data []byte) []byte {
	sum := sha256.Sum256(slices.Concat(data[:atChecksum], make([]byte, checksumSize), data[atChecksum+checksumSize:]))
	return sum[:]
}

// decodeCopy returns nil if the copy is not intact.
func decodeCopy(data []byte, i int) *Header {
	if !bytes.HasPrefix(data, []byte(magics[i])) || be.Uint16(data[atVersion:]) != 2 || be.Uint64(data[atSize:]) != copySize ||
		be.Uint64(data[atOffset:]) != uint64(i)*copySize || !bytes.HasPrefix(data[atChecksum:], checksum(data)) {
		return nil
	}
	text := func(at, size int) string {
		before, _, _ := bytes.Cut(data[at:at+size], []byte{0})
		return string(before)
	}
	h := &Header{UUID: text(atUUID, uuidSize), Label: text(atLabel, labelSize), subsystem: text(atSubsystem, labelSize), sequence: be.Uint64(data[atSequence:])}
	h.current[i] = true
	if json.Unmarshal([]byte(text(binarySize, copySize-binarySize)), &h.meta) != nil {
		// The checksum is right, so this is not a torn write. checkLayout refuses the header.
		h.meta = metadata{}
	}
	return h
}

func (h *Header) encodeCopy(i int, sequence uint64, text []byte) []byte {
	data := make([]byte, copySize)
	copy(data, magics[i])
	be.PutUint16(data[atVersion:], 2)
	be.PutUint64(data[atSize:], copySize)
	be.PutUint64(data[atSequence:], sequence)
	copy(data[atLabel:], h.Label)
	copy(data[atAlgorithm:], "sha256")
	copy(data[atSalt:], random(saltSize))
	copy(data[atUUID:], h.UUID)
	copy(data[atSubsystem:], h.subsystem)
	be.PutUint64(data[atOffset:], uint64(i)*copySize)
	copy(data[binarySize:], text)
	copy(data[atChecksum:], checksum(data))
	return data
}

// Commit writes the header's changes to the device and repairs a damaged copy. It writes nothing if there is neither.
// After a power cut, Read finds the header either as it was or with all the changes. A new header leaves the device's
// first 16 KiB alone until its second copy is durable.
func (h *Header) Commit(device fat.Device) error {
	if !h.changed && h.current == [2]bool{true, true} {
		return nil
	}
	text := encode(h.meta)
	if len(text) >= copySize-binarySize {
		return errFull
	}
	write := func(data []byte, offset int64) error {
		_, err := device.WriteAt(data, offset)
		if err == nil {
			err = device.Sync()
		}
		if err != nil {
			return fmt.Errorf("writing the LUKS2 header: %w", err)
		}
		return nil
	}
	for _, offset := range slices.Sorted(maps.Keys(h.added)) {
		if err := write(h.added[offset], offset); err != nil {
			return err
		}
	}
	// The only current copy must be the last to be overwritten.
	order := []int{1, 0}
	if h.current[1] {
		order = []int{0, 1}
	}
	for _, i := range order {
		if err := write(h.encodeCopy(i, h.sequence+1, text), int64(i)*copySize); err != nil {
			return err
		}
	}
	removed := h.removed
	h.sequence, h.current, h.changed, h.added, h.removed = h.sequence+1, [2]bool{true, true}, false, nil, nil
	for _, old := range removed {
		if err := write(random(int(old.Size)), old.Offset); err != nil {
			return err
		}
	}
	return nil
}
