// Package mapper creates and inspects the kernel's device-mapper devices. It needs neither udev nor libdevmapper, so it
// works in the initrd as on a running node.
package mapper

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/bundler/bundler/internal/disk/luks"
)

const sector = 512

// Table describes a device that has one target.
type Table struct {
	// UUID may be empty.
	Name, UUID string
	ReadOnly   bool
	// Size is in bytes.
	Size               int64
	Target, Parameters string
}

// Crypt returns the table that decrypts a LUKS2 device of size bytes with its volume key. It passes discards on, as a
// plain filesystem would.
func Crypt(name, device string, size int64, header *luks.Header, key []byte) Table {
	unit := int64(header.SectorSize)
	return Table{
		// cryptsetup and lsblk recognise a LUKS2 volume by this form of UUID.
		Name: name, UUID: "CRYPT-LUKS2-" + strings.ReplaceAll(header.UUID, "-", "") + "-" + name,
		Size: max(0, size-luks.DataOffset) / unit * unit, Target: "crypt",
		Parameters: fmt.Sprintf("%s %x 0 %s %d 2 allow_discards sector_size:%d", luks.Cipher, key, device, luks.DataOffset/sector, unit),
	}
}

// CryptKey returns the volume key of a table that Crypt made.
func (t Table) CryptKey() ([]byte, error) {
	if fields := strings.Fields(t.Parameters); t.Target == "crypt" && len(fields) > 1 {
		if key, err := hex.DecodeString(fields[1]); err == nil {
			return key, nil
		}
	}
	return nil, fmt.Errorf("the device %s is not a dm-crypt device that bundler opened", t.Name)
}
