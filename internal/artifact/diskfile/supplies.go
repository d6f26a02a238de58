package diskfile

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

// bootspec.SuppliesFile has three parts, each padded with zeros: the site file, one sector that describes the secrets,
// and the secrets as a tar. A file of zeros holds neither a site nor secrets.
const (
	headAt    = site.MaxSize
	secretsAt = headAt + 512
	// SuppliesSize leaves 1 MiB for the tar's headers and padding.
	SuppliesSize = headAt + secretspec.MaxSize + 1<<20

	secretsMagic = "bundler secrets 1\n"
)

// Supplies is the content of bootspec.SuppliesFile, which is SuppliesSize bytes long.
type Supplies []byte

// NewSupplies packs a site file and secrets. Either may be nil.
func NewSupplies(file *site.File, secrets secretspec.Supplied) (Supplies, error) {
	s := make(Supplies, SuppliesSize)
	if file != nil {
		data, err := file.Encode()
		if err != nil {
			return nil, err
		}
		copy(s, data)
	}
	if len(secrets) == 0 {
		return s, nil
	}
	packed, err := packSecrets(secrets)
	if err != nil {
		return nil, err
	}
	if copy(s[secretsAt:], packed) < len(packed) {
		return nil, failure.Input.Errorf("a disk has no room for these %d secrets; declare fewer, or pass --spare and give them to first-boot", len(secrets))
	}
	copy(s[headAt:], s.head())
	return s, nil
}

func packSecrets(secrets secretspec.Supplied) ([]byte, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(secrets[name]))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(secrets[name]); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return packed.Bytes(), err
}

func (s Supplies) head() []byte {
	return binary.LittleEndian.AppendUint32([]byte(secretsMagic), crc32.ChecksumIEEE(s[secretsAt:]))
}

// ReadSupplies finds bootspec.SuppliesFile on an ESP. The error is fs.ErrNotExist for a disk that takes none.
func ReadSupplies(esp io.ReaderAt) (Supplies, error) {
	file, err := fat.Open(esp, bootspec.SuppliesFile)
	if err != nil {
		return nil, err
	}
	if file.Size != SuppliesSize {
		return nil, fmt.Errorf("%s has %d bytes, not %d", bootspec.SuppliesFile, file.Size, SuppliesSize)
	}
	return file.Bytes(SuppliesSize)
}

// Site returns the site file, which has yet to be verified, or nil if there is none.
func (s Supplies) Site() (*site.File, error) {
	data := bytes.TrimRight(s[:headAt], "\x00")
	if len(data) == 0 {
		return nil, nil
	}
	return site.Decode(data)
}

// HasSecrets reports whether any byte of the secrets is left, even after an interrupted wipe.
func (s Supplies) HasSecrets() bool { return len(s) > 0 && !zero(s[headAt:]) }

// Secrets returns nil if there are none, or if a wipe has begun.
func (s Supplies) Secrets() (secretspec.Supplied, error) {
	if zero(s[headAt:secretsAt]) {
		return nil, nil
	}
	damaged := failure.Verification.Errorf("the secrets in %s are damaged", bootspec.SuppliesFile)
	if !bytes.HasPrefix(s[headAt:], s.head()) {
		return nil, damaged
	}
	secrets := secretspec.Supplied{}
	for archive := tar.NewReader(bytes.NewReader(s[secretsAt:])); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return secrets, nil
		}
		if err != nil || header.Size > secretspec.MaxSize {
			return nil, damaged
		}
		if secrets[header.Name], err = io.ReadAll(archive); err != nil {
			return nil, damaged
		}
	}
}

// WipeSecrets zeroes the secrets on the ESP that s was read from, and leaves the site file. Their one-sector head goes
// first, so that the rest of an interrupted wipe is taken neither for secrets nor for damage.
func (s Supplies) WipeSecrets(esp fat.Device) error {
	wiped := slices.Clone(s)
	for _, end := range []int{secretsAt, SuppliesSize} {
		clear(wiped[headAt:end])
		if err := fat.Overwrite(esp, bootspec.SuppliesFile, wiped); err != nil {
			return err
		}
		if err := esp.Sync(); err != nil {
			return err
		}
	}
	return nil
}

func zero(data []byte) bool { return bytes.Count(data, []byte{0}) == len(data) }
