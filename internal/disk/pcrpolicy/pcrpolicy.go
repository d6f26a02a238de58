// Package pcrpolicy signs and checks the TPM policy of a kernel image, in the JSON format that systemd-measure writes.
// A TPM releases a node's secret to any image whose measurements the node's policy key has signed.
package pcrpolicy

import (
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/pkg/store"
)

// Register is the PCR that a policy covers.
const Register = 11

// Every TPM 2.0 for a PC verifies RSA with this size and exponent, and many verify no other.
const keyBits, keyExponent = 2048, 65537

// Key is the public half of a policy key.
type Key struct{ *rsa.PublicKey }

// ParseKey reads what PEM wrote.
func ParseKey(text string) (Key, error) {
	if block, _ := pem.Decode([]byte(text)); block != nil {
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
		if key, ok := parsed.(*rsa.PublicKey); ok && suits(key) {
			return Key{key}, nil
		}
	}
	return Key{}, errors.New("the TPM policy key is not an RSA-2048 public key in PEM")
}

func suits(key *rsa.PublicKey) bool { return key.N.BitLen() == keyBits && key.E == keyExponent }

func (k Key) der() []byte {
	der, _ := x509.MarshalPKIXPublicKey(k.PublicKey) // it accepts every RSA key
	return der
}

// PEM returns the key as `openssl pkey -pubout` prints it.
func (k Key) PEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: k.der()}))
}

// ID names the key in messages, as the ID of a signing key does.
func (k Key) ID() string { return store.BlobOf(k.der()).Digest.Short() }

// Is reports whether both are the same key.
func (k Key) Is(other Key) bool { return k.Equal(other.PublicKey) }

// fingerprint names the key as systemd does.
func (k Key) fingerprint() string {
	return store.BlobOf(x509.MarshalPKCS1PublicKey(k.PublicKey)).Digest.Hex()
}

type document struct {
	SHA256 []entry `json:"sha256"`
}

type entry struct {
	PCRs        []int  `json:"pcrs"`
	Fingerprint string `json:"pkfp"`
	Policy      string `json:"pol"`
	Signature   []byte `json:"sig"`
}

// Digest returns the digest that a new policy session has after TPM2_PolicyPCR, if the register holds value.
func Digest(value uki.PCR) []byte {
	// TPM_CC_PolicyPCR, and then a list of one selection: SHA-256, with bit 11 set in a mask of three bytes.
	const command = "\x00\x00\x01\x7f" + "\x00\x00\x00\x01" + "\x00\x0b" + "\x03\x00\x08\x00"
	values := sha256.Sum256(value[:])
	sum := sha256.Sum256(slices.Concat(make([]byte, sha256.Size), []byte(command), values[:]))
	return sum[:]
}

// Signature returns this key's signature for a value of the register, from an image's policy. It is nil if there is none.
func (k Key) Signature(policy []byte, value uki.PCR) []byte {
	var signed document
	if json.Unmarshal(policy, &signed) != nil {
		return nil
	}
	digest := sha256.Sum256(Digest(value))
	for _, e := range signed.SHA256 {
		if rsa.VerifyPKCS1v15(k.PublicKey, crypto.SHA256, digest[:], e.Signature) == nil {
			return e.Signature
		}
	}
	return nil
}

// Check returns an error unless this key has signed the image's own measurements. The error's subject is the image.
func (k Key) Check(image []byte) error {
	policy, err := uki.Policy(image)
	if err != nil {
		return err
	}
	if policy == nil {
		return errors.New("it has no signed TPM policy")
	}
	values, err := uki.Predict(image)
	if err != nil {
		return err
	}
	if k.Signature(policy, values[0]) == nil {
		return fmt.Errorf("its TPM policy has no signature of the key %s that matches its content", k.ID())
	}
	return nil
}
