// Package encryption manages the keys of a node's encrypted drives. The TPM or the recovery key opens the data
// partition, and the data partition's volume key opens every further volume.
package encryption

import (
	"crypto/hkdf"
	"crypto/sha256"
	"fmt"
	"os"

	"github.com/bundler/bundler/internal/disk/luks"
	"github.com/bundler/bundler/internal/disk/mapper"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// DataName is the device-mapper name of the open data partition.
const DataName = string(bootspec.Data)

// Keys is an unlocked LUKS2 volume.
type Keys struct {
	Header *luks.Header
	// Key is the volume key.
	Key []byte
}

// Running returns the keys of the data partition that /init has opened, which is at the path partition. It asks the
// kernel for the volume key, so it needs root and no TPM.
func Running(partition string) (Keys, error) {
	_, table, err := mapper.Lookup(DataName)
	if err != nil {
		return Keys{}, fmt.Errorf("reading the key of the data partition, which needs root: %w", err)
	}
	key, err := table.CryptKey()
	if err != nil {
		return Keys{}, err
	}
	device, err := os.Open(partition)
	if err != nil {
		return Keys{}, err
	}
	defer device.Close()
	header, err := luks.Read(device)
	if err != nil {
		return Keys{}, fmt.Errorf("the data partition %s: %w", partition, err)
	}
	if !header.IsKey(key) {
		return Keys{}, fmt.Errorf("%s is not the data partition that this node has open", partition)
	}
	return Keys{header, key}, nil
}

// derive returns a 256-bit key that serves one purpose.
func (k Keys) derive(purpose string) ([]byte, error) {
	return hkdf.Key(sha256.New, k.Key, nil, "bundler "+purpose, 32)
}
