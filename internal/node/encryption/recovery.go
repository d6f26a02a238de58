package encryption

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"errors"

	"github.com/bundler/bundler/internal/disk/luks"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// recoveryToken names the recovery key's slots. Its data is the bootspec.Recovery, encrypted under the volume key, so
// that a volume which is added later can get the same slots.
const recoveryToken = "bundler-recovery"

// HasRecovery reports whether a header has a recovery key.
func HasRecovery(header *luks.Header) bool {
	tokens := header.Tokens(recoveryToken)
	return len(tokens) > 0 && len(tokens[0].Slots) > 0
}

// SetRecovery replaces the recovery key in the header, or removes it if recovery is nil. The caller commits the header.
func (k Keys) SetRecovery(recovery *bootspec.Recovery) error {
	for _, old := range k.Header.Tokens(recoveryToken) {
		k.Header.RemoveToken(old)
	}
	if recovery == nil || len(recovery.Keys) == 0 {
		return nil
	}
	var slots []string
	for _, derived := range recovery.Keys {
		id, err := k.Header.AddSlot(k.Key, derived)
		if err != nil {
			return err
		}
		slots = append(slots, id)
	}
	text, err := json.Marshal(recovery)
	if err != nil {
		return err
	}
	box, err := k.recoveryBox()
	if err != nil {
		return err
	}
	return k.Header.AddToken(recoveryToken, slots, box.Seal(nil, nil, text, nil))
}

// recovery returns what SetRecovery was given, or nil.
func (k Keys) recovery() (*bootspec.Recovery, error) {
	if !HasRecovery(k.Header) {
		return nil, nil
	}
	box, err := k.recoveryBox()
	if err != nil {
		return nil, err
	}
	var sealed []byte
	var recovery bootspec.Recovery
	if json.Unmarshal(k.Header.Tokens(recoveryToken)[0].Data, &sealed) == nil {
		if text, err := box.Open(nil, nil, sealed, nil); err == nil && json.Unmarshal(text, &recovery) == nil {
			return &recovery, nil
		}
	}
	return nil, errors.New("the record of the recovery key in the LUKS2 header is damaged; set the key again with `bundler-node recovery-key`")
}

func (k Keys) recoveryBox() (cipher.AEAD, error) {
	key, err := k.derive("recovery token")
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
