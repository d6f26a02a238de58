package encryption

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/luks"
	"github.com/bundler/bundler/internal/disk/pcrpolicy"
	"github.com/bundler/bundler/internal/node/tpm"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// leaveInitrd is measured into PCR 11 once the key is no longer needed. No policy is signed for the resulting value.
const leaveInitrd = "bundler-leave-initrd"

var errNoTPM = errors.New("this machine has no TPM 2.0, or it is turned off in the firmware's setup")

// BlamesMachine reports whether Unlock failed for a reason that lies in the machine, so that any other root would too.
func BlamesMachine(err error) bool {
	return errors.Is(err, errNoTPM) || errors.Is(err, tpm.ErrOtherTPM) || errors.Is(err, tpm.ErrNotMeasured)
}

// Boot is what /init has for opening the data partition.
type Boot struct {
	Partition  fat.Device
	SectorSize int
	// PolicyKey is the booted root's, and Policy is what the booted kernel image carries.
	PolicyKey pcrpolicy.Key
	Policy    []byte
	// TPM is nil if the machine has none.
	TPM *tpm.TPM
	// Trial means that a failed boot falls back to another root.
	Trial bool

	// Recovery returns the recovery key that flash left, or nil. It is used only for a partition that is being formatted.
	Recovery func() (*bootspec.Recovery, error)
	// Fill durably writes an empty filesystem to a partition whose header has yet to be written.
	Fill func(Keys) error
	// Ask tells a person why the TPM has refused, and passes each answer to try until that returns true, or time is up.
	Ask func(refusal error, try func(passphrase []byte) bool)
	// Stranded is told why the next boot will need the recovery key too.
	Stranded func(error)
	Warnf    func(string, ...any)
}

// Unlock returns the keys of the data partition, and encrypts it first if it has never been used. Whatever the outcome,
// the TPM unseals nothing more until the next boot.
func (b Boot) Unlock() (Keys, error) {
	keys, err := b.unlock()
	if b.TPM != nil {
		err = errors.Join(err, b.TPM.Extend([]byte(leaveInitrd)))
	}
	if err != nil {
		return Keys{}, err
	}
	return keys, nil
}

func (b Boot) unlock() (Keys, error) {
	// A header comes before the mark of an unused partition, since a power cut can leave both.
	header, err := luks.Read(b.Partition)
	if errors.Is(err, luks.ErrNoHeader) {
		return b.format()
	}
	if err != nil {
		return Keys{}, fmt.Errorf("the data partition cannot be opened: %w", err)
	}
	keys, refusal := Keys{Header: header}, errNoTPM
	if b.TPM != nil {
		keys.Key, refusal = unseal(b.TPM, b.Partition, header, b.Policy)
	}
	if refusal != nil {
		if keys, err = b.recover(header, refusal); err != nil {
			return Keys{}, err
		}
	}
	// This repairs a damaged copy of the header. Until it has, the partition may still be marked as unused.
	if err := keys.Header.Commit(b.Partition); err != nil {
		if unused, readErr := gpt.IsUnusedData(b.Partition); unused || readErr != nil {
			return Keys{}, errors.Join(err, readErr)
		}
		b.Warnf("%v; the drive may be failing", err)
	}
	return keys, nil
}

// format writes the header last, and the header replaces the mark. So a power cut leaves either a partition that is
// still marked as unused, or a whole encrypted one.
func (b Boot) format() (Keys, error) {
	switch unused, err := gpt.IsUnusedData(b.Partition); {
	case err != nil:
		return Keys{}, err
	case !unused:
		return Keys{}, errors.New("the data partition has no intact LUKS2 header, and has been used, so it is neither mounted nor formatted; " +
			"restore the header with `cryptsetup luksHeaderRestore` if you saved it, or flash the disk again")
	case b.TPM == nil:
		return Keys{}, fmt.Errorf("this disk has os.encrypt, and nothing is stored on it, because %w; turn the TPM on, or flash a disk without os.encrypt", errNoTPM)
	}
	recovery, err := b.Recovery()
	if err != nil {
		return Keys{}, fmt.Errorf("nothing is stored on this disk, since its recovery key cannot be read from the ESP: %w; flash the disk again", err)
	}
	header, key, err := luks.New(DataName, b.SectorSize)
	if err != nil {
		return Keys{}, err
	}
	keys := Keys{header, key}
	if err := b.seal(keys); err != nil {
		return Keys{}, fmt.Errorf("the data partition is not encrypted, and nothing is stored on it: %w", err)
	}
	if err := keys.SetRecovery(recovery); err != nil {
		return Keys{}, fmt.Errorf("the recovery key on the ESP is damaged: %w; flash the disk again", err)
	}
	if err := b.eraseBackupSuperblock(); err != nil {
		return Keys{}, err
	}
	if err := b.Fill(keys); err != nil {
		return Keys{}, fmt.Errorf("writing the encrypted filesystem: %w", err)
	}
	return keys, header.Commit(b.Partition)
}

// eraseBackupSuperblock removes a remnant of the plain filesystem. If somebody ran e2fsck on the encrypted partition,
// it would find that block, and restore the plain filesystem over the header.
func (b Boot) eraseBackupSuperblock() error {
	if _, err := b.Partition.WriteAt(make([]byte, bootspec.BlockSize), gpt.BackupSuperblock); err != nil {
		return err
	}
	return b.Partition.Sync()
}

// seal trusts the booted root's policy key, and unseals once, to show that the next boot can.
func (b Boot) seal(keys Keys) error {
	secret, sealed, err := keys.trust(b.TPM, b.PolicyKey)
	if err != nil {
		return err
	}
	again, err := b.TPM.Unseal(sealed, b.PolicyKey, b.Policy)
	if err == nil && !bytes.Equal(again, secret) {
		err = errors.New("the TPM does not return what it has sealed")
	}
	return err
}

// recover asks for the recovery key, and then seals to this machine's TPM in the header that it returns.
func (b Boot) recover(header *luks.Header, refusal error) (Keys, error) {
	keys := Keys{Header: header}
	refusal = fmt.Errorf("the TPM does not open the data partition: %w", refusal)
	if len(header.Slots()) <= len(sealedKeys(header)) {
		return Keys{}, fmt.Errorf("%w\nthis node has no recovery key; put the drive back in its own machine, or flash it again", refusal)
	}
	b.Ask(refusal, func(passphrase []byte) bool {
		keys.Key, _ = header.Unlock(b.Partition, passphrase, header.Slots())
		return keys.Key != nil
	})
	if keys.Key == nil {
		return Keys{}, fmt.Errorf("%w\nthe recovery key was not given, and the data partition is unchanged", refusal)
	}
	err := b.reseal(keys)
	switch {
	case err == nil:
		return keys, nil
	case b.Trial:
		return Keys{}, fmt.Errorf("this root is on trial, and would need the recovery key at every boot: %w", err)
	}
	b.Stranded(err)
	// The old sealed keys stay, in case their TPM comes back.
	keys.Header, err = luks.Read(b.Partition)
	return keys, err
}

// reseal covers the other root's policy key too, so that a fallback still unlocks.
func (b Boot) reseal(keys Keys) error {
	if b.TPM == nil {
		return errNoTPM
	}
	proven := keys.provenKeys()
	keys.TrustOnly()
	for _, key := range proven {
		if key.Is(b.PolicyKey) {
			continue
		}
		if err := keys.Trust(b.TPM, key); err != nil {
			return err
		}
	}
	return b.seal(keys)
}
