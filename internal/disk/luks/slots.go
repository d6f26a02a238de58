package luks

import (
	"crypto/aes"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/crypto/xts"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

const (
	// A key slot spreads the volume key over this many stripes, so that destroying any part of it destroys the key.
	stripes    = 4000
	slotSector = 512
	areaSize   = (stripes*keySize + 4095) / 4096 * 4096
)

// ErrWrongKey means that a passphrase opens none of the key slots that were tried.
var ErrWrongKey = errors.New("the key opens none of its LUKS2 key slots")

type keyslot struct {
	Type    string       `json:"type"`
	KeySize int          `json:"key_size"`
	AF      splitter     `json:"af"`
	Area    area         `json:"area"`
	KDF     bootspec.KDF `json:"kdf"`
}

type splitter struct {
	Type    string `json:"type"`
	Stripes int    `json:"stripes"`
	Hash    string `json:"hash"`
}

type area struct {
	Type       string `json:"type"`
	Offset     int64  `json:"offset,string"`
	Size       int64  `json:"size,string"`
	Encryption string `json:"encryption"`
	KeySize    int    `json:"key_size"`
}

func newKeyslot(offset int64, kdf bootspec.KDF) keyslot {
	return keyslot{Type: "luks2", KeySize: keySize, AF: splitter{"luks1", stripes, "sha256"}, Area: area{"raw", offset, areaSize, Cipher, keySize}, KDF: kdf}
}

// slot returns a key slot, and whether it is of the kind that this package can open.
func (h *Header) slot(id string) (slot keyslot, usable bool) {
	err := json.Unmarshal(h.meta.Keyslots[id], &slot)
	want := newKeyslot(slot.Area.Offset, slot.KDF)
	return slot, err == nil && slot.Type == want.Type && slot.KeySize == want.KeySize && slot.AF == want.AF && slot.Area == want.Area &&
		slot.Area.Offset >= 2*copySize && slot.Area.Offset <= DataOffset-areaSize && checkKDF(slot.KDF) == nil
}

// Slots returns the IDs of the key slots.
func (h *Header) Slots() []string { return sortedIDs(h.meta.Keyslots) }

// Unlock returns the volume key, from the first of the given key slots that the passphrase opens.
func (h *Header) Unlock(device io.ReaderAt, passphrase []byte, ids []string) ([]byte, error) {
	failed := ErrWrongKey
	for _, id := range ids {
		slot, usable := h.slot(id)
		if !usable {
			continue
		}
		derived, err := derive(slot.KDF, passphrase)
		if err != nil {
			return nil, err
		}
		key, err := h.UnlockDerived(device, derived, id)
		if err == nil {
			return key, nil
		}
		if !errors.Is(err, ErrWrongKey) {
			failed = err
		}
	}
	return nil, failed
}

// UnlockDerived returns the volume key from one key slot, given the key that the slot's passphrase leads to.
func (h *Header) UnlockDerived(device io.ReaderAt, derived bootspec.SlotKey, id string) ([]byte, error) {
	slot, usable := h.slot(id)
	if !usable {
		return nil, ErrWrongKey
	}
	split := make([]byte, stripes*keySize)
	if _, err := device.ReadAt(split, slot.Area.Offset); err != nil {
		return nil, fmt.Errorf("reading LUKS2 key slot %s: %w", id, err)
	}
	if err := cryptArea(derived.Key, split, (*xts.Cipher).Decrypt); err != nil {
		return nil, err
	}
	key := fold(split)
	subtle.XORBytes(key, key, split[len(split)-keySize:])
	if !h.IsKey(key) {
		return nil, ErrWrongKey
	}
	return key, nil
}

// AddSlot stores the volume key in a new key slot, and returns the slot's ID.
func (h *Header) AddSlot(key []byte, derived bootspec.SlotKey) (string, error) {
	if !h.IsKey(key) {
		return "", errors.New("the volume key is not that of this LUKS2 header")
	}
	if err := checkKDF(derived.KDF); err != nil {
		return "", err
	}
	id, err := freeID(h.meta.Keyslots)
	if err != nil {
		return "", err
	}
	offset, err := h.freeArea()
	if err != nil {
		return "", err
	}
	content := random(areaSize)
	split := content[:stripes*keySize]
	subtle.XORBytes(split[len(split)-keySize:], fold(split), key)
	if err := cryptArea(derived.Key, split, (*xts.Cipher).Encrypt); err != nil {
		return "", err
	}
	if h.added == nil {
		h.added = map[int64][]byte{}
	}
	h.added[offset], h.meta.Keyslots[id], h.changed = content, encode(newKeyslot(offset, derived.KDF)), true
	h.digest().Keyslots = append(h.digest().Keyslots, id)
	return id, nil
}

// removeSlot takes a key slot out of the header. Commit then wipes its area.
func (h *Header) removeSlot(id string) {
	if slot, usable := h.slot(id); usable {
		h.removed = append(h.removed, slot.Area)
	}
	delete(h.meta.Keyslots, id)
	h.digest().Keyslots = slices.DeleteFunc(h.digest().Keyslots, func(other string) bool { return other == id })
}

// freeArea avoids the areas of removed slots too, because the header on the device still uses them.
func (h *Header) freeArea() (int64, error) {
	taken := slices.Clone(h.removed)
	for id := range h.meta.Keyslots {
		slot, _ := h.slot(id)
		taken = append(taken, slot.Area)
	}
	for offset := int64(2 * copySize); offset+areaSize <= DataOffset; offset += areaSize {
		if !slices.ContainsFunc(taken, func(a area) bool { return a.Offset < offset+areaSize && offset < a.Offset+a.Size }) {
			return offset, nil
		}
	}
	return 0, errFull
}

func cryptArea(key, data []byte, crypt func(c *xts.Cipher, to, from []byte, sector uint64)) error {
	if len(key) != keySize {
		return fmt.Errorf("a key slot's key has %d bytes, not %d", len(key), keySize)
	}
	cipher, err := xts.NewCipher(aes.NewCipher, key)
	if err != nil {
		return err
	}
	for at := 0; at < len(data); at += slotSector {
		crypt(cipher, data[at:at+slotSector], data[at:at+slotSector], uint64(at/slotSector))
	}
	return nil
}

// fold hashes all stripes but the last into one, as LUKS1 specifies. The last stripe is that XOR the volume key.
func fold(split []byte) []byte {
	folded := make([]byte, keySize)
	var input [4 + sha256.Size]byte
	for stripe := range slices.Chunk(split[:len(split)-keySize], keySize) {
		subtle.XORBytes(folded, folded, stripe)
		for at := 0; at < keySize; at += sha256.Size {
			be.PutUint32(input[:], uint32(at/sha256.Size))
			copy(input[4:], folded[at:])
			sum := sha256.Sum256(input[:])
			copy(folded[at:], sum[:])
		}
	}
	return folded
}
