package tpm

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport"

	"github.com/bundler/bundler/internal/disk/pcrpolicy"
	"github.com/bundler/bundler/internal/disk/uki"
)

// Sealed is a secret that one TPM has encrypted for itself.
type Sealed struct {
	// Parent is the name of that TPM's storage key.
	Parent  []byte `json:"parent"`
	Public  []byte `json:"public"`
	Private []byte `json:"private"`
}

// ErrOtherTPM means that a secret was not sealed by this TPM as it now is.
var ErrOtherTPM = errors.New("the key is sealed to another TPM, or this one has been cleared")

// Seal encrypts a secret of up to 128 bytes, for any kernel image whose policy key has signed. It works at any time.
func (t *TPM) Seal(secret []byte, key pcrpolicy.Key) (Sealed, error) {
	policy, err := t.policyOf(key)
	if err != nil {
		return Sealed{}, err
	}
	parent, err := t.createStorageKey()
	if err != nil {
		return Sealed{}, err
	}
	defer t.flush(parent.Handle)
	session := tpm2.HMAC(tpm2.TPMAlgSHA256, nonceSize, parent.salt(), tpm2.AESEncryption(128, tpm2.EncryptIn))
	created, err := tpm2.Create{
		ParentHandle: tpm2.AuthHandle{Handle: parent.Handle, Name: parent.Name, Auth: session},
		InSensitive: tpm2.TPM2BSensitiveCreate{Sensitive: &tpm2.TPMSSensitiveCreate{
			Data: tpm2.NewTPMUSensitiveCreate(&tpm2.TPM2BSensitiveData{Buffer: secret}),
		}},
		InPublic: tpm2.New2B(tpm2.TPMTPublic{
			Type: tpm2.TPMAlgKeyedHash, NameAlg: tpm2.TPMAlgSHA256, AuthPolicy: tpm2.TPM2BDigest{Buffer: policy},
			// Without UserWithAuth, only the policy unseals. Without NoDA, a few power cuts would put the TPM in lockout.
			ObjectAttributes: tpm2.TPMAObject{FixedTPM: true, FixedParent: true, NoDA: true},
		}),
	}.Execute(t.link)
	if err != nil {
		return Sealed{}, fmt.Errorf("the TPM does not seal the key: %w", err)
	}
	return Sealed{Parent: parent.Name.Buffer, Public: created.OutPublic.Bytes(), Private: created.OutPrivate.Buffer}, nil
}

// policyOf returns the digest of "whatever key signs". Loading the key shows that this TPM can use it.
func (t *TPM) policyOf(key pcrpolicy.Key) ([]byte, error) {
	loaded, err := t.loadPolicyKey(key)
	if err != nil {
		return nil, err
	}
	t.flush(loaded.ObjectHandle)
	public := policyPublic(key)
	name, err := tpm2.ObjectName(&public)
	if err != nil {
		return nil, err
	}
	policy, err := tpm2.NewPolicyCalculator(tpm2.TPMAlgSHA256)
	if err == nil {
		err = tpm2.PolicyAuthorize{KeySign: *name}.Update(policy)
	}
	if err != nil {
		return nil, err
	}
	return policy.Hash().Digest, nil
}

// Unseal returns a sealed secret, if policy has key's signature for the present value of PCR 11.
func (t *TPM) Unseal(sealed Sealed, key pcrpolicy.Key, policy []byte) ([]byte, error) {
	value, err := t.Measurements()
	if err != nil {
		return nil, err
	}
	signature := key.Signature(policy, value)
	switch {
	case value == uki.PCR{}:
		return nil, ErrNotMeasured
	case signature == nil:
		return nil, fmt.Errorf("the policy key %s has not signed the kernel image that booted", key.ID())
	}
	// The TPM refuses if any PCR changes during the session, and the kernel's IMA may extend one at any time.
	for tries := 1; ; tries++ {
		secret, err := t.UnsealApproved(sealed, key, value, signature)
		if !errors.Is(err, tpm2.TPMRCPCRChanged) || tries == 5 {
			return secret, err
		}
	}
}

// UnsealApproved is Unseal with key's signature for one value of PCR 11. Only the TPM checks that the PCR has that value.
func (t *TPM) UnsealApproved(sealed Sealed, key pcrpolicy.Key, value uki.PCR, signature []byte) ([]byte, error) {
	approval, err := t.verify(key, pcrpolicy.Digest(value), signature)
	if err != nil {
		return nil, err
	}
	parent, err := t.createStorageKey()
	if err != nil {
		return nil, err
	}
	defer t.flush(parent.Handle)
	if !bytes.Equal(parent.Name.Buffer, sealed.Parent) {
		return nil, ErrOtherTPM
	}
	object, err := tpm2.Load{
		ParentHandle: parent.NamedHandle,
		InPublic:     tpm2.BytesAs2B[tpm2.TPMTPublic](sealed.Public), InPrivate: tpm2.TPM2BPrivate{Buffer: sealed.Private},
	}.Execute(t.link)
	if err != nil {
		return nil, fmt.Errorf("the TPM does not load the sealed key: %w", err)
	}
	defer t.flush(object.ObjectHandle)
	session, end, err := tpm2.PolicySession(t.link, tpm2.TPMAlgSHA256, nonceSize, parent.salt(), tpm2.AESEncryption(128, tpm2.EncryptOut))
	if err != nil {
		return nil, fmt.Errorf("the TPM does not start a session: %w", err)
	}
	defer func() { _ = end() }() // as in flush
	if err := satisfy(t.link, session.Handle(), approval); err != nil {
		return nil, fmt.Errorf("the TPM refuses the kernel image's policy: %w", err)
	}
	unsealed, err := tpm2.Unseal{ItemHandle: tpm2.AuthHandle{Handle: object.ObjectHandle, Name: object.Name, Auth: session}}.Execute(t.link)
	if err != nil {
		return nil, fmt.Errorf("the TPM does not unseal the key: %w", err)
	}
	return unsealed.OutData.Buffer, nil
}

// verify has the TPM check a policy's signature, and returns the command that presents the resulting ticket.
func (t *TPM) verify(key pcrpolicy.Key, policy, signature []byte) (tpm2.PolicyAuthorize, error) {
	loaded, err := t.loadPolicyKey(key)
	if err != nil {
		return tpm2.PolicyAuthorize{}, err
	}
	defer t.flush(loaded.ObjectHandle)
	digest := sha256.Sum256(policy)
	verified, err := tpm2.VerifySignature{
		KeyHandle: loaded.ObjectHandle, Digest: tpm2.TPM2BDigest{Buffer: digest[:]},
		Signature: tpm2.TPMTSignature{SigAlg: tpm2.TPMAlgRSASSA, Signature: tpm2.NewTPMUSignature(tpm2.TPMAlgRSASSA,
			&tpm2.TPMSSignatureRSA{Hash: tpm2.TPMAlgSHA256, Sig: tpm2.TPM2BPublicKeyRSA{Buffer: signature}})},
	}.Execute(t.link)
	if err != nil {
		return tpm2.PolicyAuthorize{}, fmt.Errorf("the TPM refuses the policy's signature: %w", err)
	}
	return tpm2.PolicyAuthorize{ApprovedPolicy: tpm2.TPM2BDigest{Buffer: policy}, KeySign: loaded.Name, CheckTicket: verified.Validation}, nil
}

func satisfy(link transport.TPM, session tpm2.TPMHandle, approval tpm2.PolicyAuthorize) error {
	if _, err := (tpm2.PolicyPCR{PolicySession: session, Pcrs: selection}).Execute(link); err != nil {
		return err
	}
	approval.PolicySession = session
	_, err := approval.Execute(link)
	return err
}
