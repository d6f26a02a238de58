// Package tpm seals a secret to this machine's TPM 2.0, so that only a kernel image with a signed policy can unseal it.
// It stores nothing in the TPM, and a secret crosses the bus to the TPM only in encrypted form.
package tpm

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport"

	"github.com/bundler/bundler/internal/disk/pcrpolicy"
	"github.com/bundler/bundler/internal/disk/uki"
)

// Device is the kernel's resource manager, which exists only for a TPM 2.0.
const Device = "/dev/tpmrm0"

const nonceSize = 16

// TPM is an open TPM.
type TPM struct{ link transport.TPMCloser }

// Open opens this machine's TPM. The error is fs.ErrNotExist if it has none.
func Open() (*TPM, error) {
	device, err := os.OpenFile(Device, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	return Over(device), nil
}

// Over returns the TPM at the other end of a connection.
func Over(connection io.ReadWriteCloser) *TPM { return &TPM{transport.FromReadWriteCloser(connection)} }

// Close closes the connection.
func (t *TPM) Close() error { return t.link.Close() }

var selection = tpm2.TPMLPCRSelection{PCRSelections: []tpm2.TPMSPCRSelection{
	{Hash: tpm2.TPMAlgSHA256, PCRSelect: tpm2.PCClientCompatible.PCRs(pcrpolicy.Register)},
}}

// ErrNotMeasured means that the firmware has not let the stub measure the kernel image.
var ErrNotMeasured = errors.New("the kernel image was not measured into the TPM; enable the TPM and its SHA-256 PCR bank in the firmware's setup")

// Measurements returns the value of PCR 11.
func (t *TPM) Measurements() (uki.PCR, error) {
	read, err := tpm2.PCRRead{PCRSelectionIn: selection}.Execute(t.link)
	if err != nil {
		return uki.PCR{}, fmt.Errorf("reading the TPM's PCR %d: %w", pcrpolicy.Register, err)
	}
	if values := read.PCRValues.Digests; len(values) == 1 && len(values[0].Buffer) == sha256.Size {
		return uki.PCR(values[0].Buffer), nil
	}
	return uki.PCR{}, ErrNotMeasured
}

// Extend measures data into PCR 11, which nothing but a reboot undoes.
func (t *TPM) Extend(data []byte) error {
	sum := sha256.Sum256(data)
	_, err := tpm2.PCRExtend{
		PCRHandle: tpm2.AuthHandle{Handle: tpm2.TPMHandle(pcrpolicy.Register), Auth: tpm2.PasswordAuth(nil)},
		Digests:   tpm2.TPMLDigestValues{Digests: []tpm2.TPMTHA{{HashAlg: tpm2.TPMAlgSHA256, Digest: sum[:]}}},
	}.Execute(t.link)
	if err != nil {
		return fmt.Errorf("extending the TPM's PCR %d: %w", pcrpolicy.Register, err)
	}
	return nil
}

// flush frees an object. If that fails, the kernel frees it when the device is closed.
func (t *TPM) flush(handle tpm2.TPMHandle) {
	_, _ = tpm2.FlushContext{FlushHandle: handle}.Execute(t.link)
}

// storageKey is the parent of a sealed secret. The TPM derives the same one each time, until it is cleared.
type storageKey struct {
	tpm2.NamedHandle
	public tpm2.TPMTPublic
}

func (t *TPM) createStorageKey() (storageKey, error) {
	created, err := tpm2.CreatePrimary{PrimaryHandle: tpm2.TPMRHOwner, InPublic: tpm2.New2B(tpm2.ECCSRKTemplate)}.Execute(t.link)
	if errors.Is(err, tpm2.TPMRCBadAuth) || errors.Is(err, tpm2.TPMRCAuthFail) {
		return storageKey{}, errors.New("the TPM has an owner password; clear the TPM in the firmware's setup")
	}
	if err != nil {
		return storageKey{}, fmt.Errorf("the TPM does not create its storage key: %w; enable the TPM's storage hierarchy in the firmware's setup", err)
	}
	// The name is computed here, so that comparing it vouches for the public key that encrypts the session's salt.
	var name *tpm2.TPM2BName
	public, err := created.OutPublic.Contents()
	if err == nil {
		name, err = tpm2.ObjectName(public)
	}
	if err != nil {
		t.flush(created.ObjectHandle)
		return storageKey{}, fmt.Errorf("the TPM's storage key: %w", err)
	}
	return storageKey{tpm2.NamedHandle{Handle: created.ObjectHandle, Name: *name}, *public}, nil
}

func (k storageKey) salt() tpm2.AuthOption { return tpm2.Salted(k.Handle, k.public) }

// loadPolicyKey uses the owner's hierarchy, since a signature that is verified in the null hierarchy authorises nothing.
func (t *TPM) loadPolicyKey(key pcrpolicy.Key) (*tpm2.LoadExternalResponse, error) {
	loaded, err := tpm2.LoadExternal{Hierarchy: tpm2.TPMRHOwner, InPublic: tpm2.New2B(policyPublic(key))}.Execute(t.link)
	if err != nil {
		return nil, fmt.Errorf("the TPM does not accept the policy key %s: %w", key.ID(), err)
	}
	return loaded, nil
}

// policyPublic must never change, because each sealed secret is bound to its digest.
func policyPublic(key pcrpolicy.Key) tpm2.TPMTPublic {
	return tpm2.TPMTPublic{
		Type: tpm2.TPMAlgRSA, NameAlg: tpm2.TPMAlgSHA256,
		ObjectAttributes: tpm2.TPMAObject{SignEncrypt: true, Decrypt: true, UserWithAuth: true},
		// An exponent of zero stands for 65537.
		Parameters: tpm2.NewTPMUPublicParms(tpm2.TPMAlgRSA, &tpm2.TPMSRSAParms{KeyBits: tpm2.TPMKeyBits(key.N.BitLen())}),
		Unique:     tpm2.NewTPMUPublicID(tpm2.TPMAlgRSA, &tpm2.TPM2BPublicKeyRSA{Buffer: key.N.Bytes()}),
	}
}
