package slot

import (
	"fmt"
	"os"
	"slices"

	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/luks"
	"github.com/bundler/bundler/internal/disk/pcrpolicy"
	"github.com/bundler/bundler/internal/node/encryption"
	"github.com/bundler/bundler/internal/node/tpm"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// policyKeys are the TPM policy keys that an upgrade of an encrypted node involves.
type policyKeys struct {
	running, next pcrpolicy.Key
	// trusted are those that open the data partition now.
	trusted []pcrpolicy.Key
}

// trustedKeys returns the policy keys in the data partition's header.
func (m *machine) trustedKeys() (keys []pcrpolicy.Key, err error) {
	err = m.withPartition(bootspec.Data, os.O_RDONLY, func(partition device) error {
		header, err := luks.Read(partition)
		if err != nil {
			return fmt.Errorf("the data partition: %w", err)
		}
		keys = encryption.PolicyKeys(header)
		return nil
	})
	return keys, err
}

// checkEncryption refuses an update whose kernel image could not open this node's data partition. It returns nil if
// neither the node nor the update is encrypted.
func (m *machine) checkEncryption(p *update.Platform, image []byte) (*policyKeys, error) {
	running, err := encryption.OfRoot(m.disk)
	switch {
	case err != nil, running == nil && p.Encryption == nil:
		return nil, err
	case running == nil:
		return nil, failure.Input.Errorf("the update has os.encrypt, and this node is not encrypted; encrypting a node needs a reflash, so flash a disk of that build, or build the update without os.encrypt")
	case p.Encryption == nil:
		return nil, failure.Input.Errorf("this node is encrypted, and the update lacks os.encrypt, so it could not open the data partition; set os.encrypt, and build it with --tpm-policy-key")
	}
	if note := m.disk.Text(encryption.StrandedFile); note != "" {
		return nil, failure.Input.Errorf("no update can pass its trial, since %s\nrepair the TPM, and reboot first", note)
	}
	keys := &policyKeys{running: *running}
	if keys.next, err = pcrpolicy.ParseKey(p.Encryption.PolicyKey); err == nil {
		err = keys.next.Check(image)
	}
	if err != nil {
		return nil, failure.Verification.Errorf("the update's kernel image could not open the data partition: %w; build it again", err)
	}
	if keys.trusted, err = m.trustedKeys(); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(keys.trusted, keys.next.Is) && !keys.next.Is(keys.running) && !m.NewPolicyKey {
		return nil, failure.Input.Errorf("the update's TPM policy key is %s, and this node's is %s, so it could not open the data partition; "+
			"build it with this node's key or, to change keys, pass --new-policy-key", keys.next.ID(), keys.running.ID())
	}
	return keys, nil
}

// withPolicyKeys calls write, which replaces the idle root. Before that it trusts the update's policy key, and afterwards
// it drops each key that neither root has. So at every point, each root that can boot can also unlock.
func (m *machine) withPolicyKeys(keys *policyKeys, write func() error) error {
	if keys == nil {
		return write()
	}
	partition := m.booted.Devices[bootspec.Data]
	if !slices.ContainsFunc(keys.trusted, keys.next.Is) {
		m.Stepf("Sealing a key for the TPM policy key %s", keys.next.ID())
		if err := m.trust(partition, keys.next); err != nil {
			return unchanged(err)
		}
	}
	if err := write(); err != nil {
		return err
	}
	if !slices.ContainsFunc(keys.trusted, func(key pcrpolicy.Key) bool { return !key.Is(keys.running) && !key.Is(keys.next) }) {
		return nil
	}
	err := encryption.Change(partition, func(data encryption.Keys) error {
		data.TrustOnly(keys.running, keys.next)
		return nil
	})
	if err != nil {
		m.Warnf("an earlier TPM policy key stays trusted until the next upgrade: %v", err)
	}
	return nil
}

func (m *machine) trust(partition string, key pcrpolicy.Key) error {
	if !m.Host.Live() {
		return failure.Input.Errorf("a new TPM policy key needs the node's own TPM; run this on the node, without --root")
	}
	chip, err := tpm.Open()
	if err != nil {
		return fmt.Errorf("opening the TPM, without which no update can unlock this node: %w", err)
	}
	defer chip.Close()
	return encryption.Change(partition, func(data encryption.Keys) error { return data.Trust(chip, key) })
}

// checkUnlocks refuses a kernel image that is on this node already, if it could not open the data partition.
func (m *machine) checkUnlocks(image []byte) error {
	running, err := encryption.OfRoot(m.disk)
	if running == nil || err != nil {
		return err
	}
	trusted, err := m.trustedKeys()
	if err != nil || slices.ContainsFunc(trusted, func(key pcrpolicy.Key) bool { return key.Check(image) == nil }) {
		return err
	}
	return failure.Input.Errorf("its kernel image could not open the data partition, since no TPM policy key that this node trusts has signed it")
}

// encryptionStatus returns nil if the node is not encrypted.
func (m *machine) encryptionStatus() (status *encryption.Status, err error) {
	if running, err := encryption.OfRoot(m.disk); running == nil || err != nil {
		return nil, err
	}
	err = m.withPartition(bootspec.Data, os.O_RDONLY, func(partition device) (err error) {
		status, err = encryption.ReadStatus(partition)
		return err
	})
	return status, err
}
