// Package luks reads and writes LUKS2 headers that cryptsetup accepts. It handles one layout, which is cryptsetup's
// default: AES-XTS with a 512-bit key, and the data at 16 MiB. It keeps the key slots and tokens that others add.
package luks

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/google/uuid"
)

const (
	// DataOffset is where the encrypted data starts.
	DataOffset = 16 << 20
	// Cipher is dm-crypt's name for the cipher of the data and of the key slots.
	Cipher = "aes-xts-plain64"

	keySize = 64
	// maxEntries is the format's limit on key slots, and on tokens.
	maxEntries = 32
)

// Header is a LUKS2 header in memory. Changes reach the device only through Commit.
type Header struct {
	UUID, Label string
	// SectorSize is the unit of encryption: 512 or 4096.
	SectorSize int

	subsystem string
	sequence  uint64
	meta      metadata
	// current says which of the two copies on the device hold this header, as it was last read or written.
	current [2]bool
	changed bool
	// added has the content of new key slots by offset, and removed has the areas that Commit wipes.
	added   map[int64][]byte
	removed []area
}

// metadata is the JSON part of a header. Entries stay raw, so that those which cryptsetup wrote keep all their fields.
type metadata struct {
	Keyslots map[string]json.RawMessage `json:"keyslots"`
	Tokens   map[string]json.RawMessage `json:"tokens"`
	Segments map[string]json.RawMessage `json:"segments"`
	Digests  map[string]*digest         `json:"digests"`
	Config   json.RawMessage            `json:"config"`
}

type segment struct {
	Type       string          `json:"type"`
	Offset     int64           `json:"offset,string"`
	Size       string          `json:"size"`
	IVTweak    int64           `json:"iv_tweak,string"`
	Encryption string          `json:"encryption"`
	SectorSize int             `json:"sector_size"`
	Integrity  json.RawMessage `json:"integrity,omitempty"`
}

type config struct {
	JSONSize     int64           `json:"json_size,string"`
	KeyslotsSize int64           `json:"keyslots_size,string"`
	Requirements json.RawMessage `json:"requirements,omitempty"`
}

// New returns a header with no key slots, and its random volume key. label has at most 47 bytes.
func New(label string, sectorSize int) (*Header, []byte, error) {
	if len(label) >= labelSize || (sectorSize != 512 && sectorSize != 4096) {
		return nil, nil, fmt.Errorf("a LUKS2 header cannot have the label %q and sectors of %d bytes", label, sectorSize)
	}
	key := random(keySize)
	check, err := newDigest(key)
	if err != nil {
		return nil, nil, err
	}
	return &Header{
		UUID: uuid.NewString(), Label: label, SectorSize: sectorSize,
		meta: metadata{
			Keyslots: map[string]json.RawMessage{}, Tokens: map[string]json.RawMessage{},
			Segments: map[string]json.RawMessage{"0": encode(segment{Type: "crypt", Offset: DataOffset, Size: "dynamic", Encryption: Cipher, SectorSize: sectorSize})},
			Digests:  map[string]*digest{"0": check},
			Config:   encode(config{JSONSize: copySize - binarySize, KeyslotsSize: DataOffset - 2*copySize}),
		},
	}, key, nil
}

// checkLayout refuses every layout but this package's. A header is not authenticated, so this is also what keeps a
// changed one from naming a cipher that does not encrypt.
func (h *Header) checkLayout() error {
	var data segment
	var settings config
	if len(h.meta.Segments) != 1 || h.meta.Keyslots == nil || h.meta.Tokens == nil || h.digest() == nil ||
		json.Unmarshal(h.meta.Segments["0"], &data) != nil || json.Unmarshal(h.meta.Config, &settings) != nil || settings.Requirements != nil {
		return errors.New("its LUKS2 header is incomplete, or cryptsetup is part of the way through changing its encryption")
	}
	if data.Type != "crypt" || data.Offset != DataOffset || data.Size != "dynamic" || data.IVTweak != 0 || data.Encryption != Cipher ||
		data.Integrity != nil || (data.SectorSize != 512 && data.SectorSize != 4096) {
		return fmt.Errorf("its LUKS2 header has %.40q at byte %d, and bundler opens only plain %s at byte %d", data.Encryption, data.Offset, Cipher, DataOffset)
	}
	h.SectorSize = data.SectorSize
	return nil
}

// encode is for this package's own types, which always marshal.
func encode(value any) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}

func random(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data) // it never returns an error
	return data
}

func sortedIDs(entries map[string]json.RawMessage) []string {
	return slices.Sorted(maps.Keys(entries))
}

func freeID(entries map[string]json.RawMessage) (string, error) {
	for id := range maxEntries {
		if entries[strconv.Itoa(id)] == nil {
			return strconv.Itoa(id), nil
		}
	}
	return "", errFull
}

var errFull = errors.New("the LUKS2 header is full; remove a key slot with `cryptsetup luksKillSlot`")
