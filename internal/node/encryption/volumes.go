package encryption

import (
	"io"
	"reflect"

	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/luks"
)

// volumeToken names the key slot whose passphrase derives from the data partition's volume key.
const volumeToken = "bundler-volume"

func (k Keys) volumeSecret(volume *luks.Header) ([]byte, error) {
	return k.derive("volume " + volume.UUID)
}

// NewVolume returns the keys of a further volume, which k, the data partition's keys, and its recovery key both open.
// Nothing is written until the caller commits the new header.
func (k Keys) NewVolume(label string, sectorSize int) (Keys, error) {
	header, key, err := luks.New(label, sectorSize)
	if err != nil {
		return Keys{}, err
	}
	secret, err := k.volumeSecret(header)
	if err != nil {
		return Keys{}, err
	}
	derived, err := luks.ForSecret(secret)
	if err != nil {
		return Keys{}, err
	}
	slot, err := header.AddSlot(key, derived)
	if err != nil {
		return Keys{}, err
	}
	if err := header.AddToken(volumeToken, []string{slot}, k.Header.UUID); err != nil {
		return Keys{}, err
	}
	recovery, err := k.recovery()
	if err != nil {
		return Keys{}, err
	}
	volume := Keys{header, key}
	return volume, volume.SetRecovery(recovery)
}

// OpenVolume unlocks a volume that NewVolume made. The error is luks.ErrNoHeader if the device is no LUKS2 volume, and
// luks.ErrWrongKey if it belongs to another node or to an earlier installation of this one.
func (k Keys) OpenVolume(device io.ReaderAt) (Keys, error) {
	header, err := luks.Read(device)
	if err != nil {
		return Keys{}, err
	}
	secret, err := k.volumeSecret(header)
	if err != nil {
		return Keys{}, err
	}
	var slots []string
	for _, token := range header.Tokens(volumeToken) {
		slots = append(slots, token.Slots...)
	}
	key, err := header.Unlock(device, secret, slots)
	return Keys{header, key}, err
}

// RefreshVolume gives a volume the data partition's recovery key if it has another, and repairs a damaged copy of its
// header. It usually writes nothing.
func (k Keys) RefreshVolume(volume Keys, device fat.Device) error {
	wanted, err := k.recovery()
	if err != nil {
		return err
	}
	if own, err := volume.recovery(); err != nil || !reflect.DeepEqual(own, wanted) {
		if err := volume.SetRecovery(wanted); err != nil {
			return err
		}
	}
	return volume.Header.Commit(device)
}
