package pcrpolicy

import (
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/secureboot"
	"github.com/bundler/bundler/internal/disk/uki"
)

// NewKey is the remedy for a missing or unsuitable key.
const NewKey = "make one with `openssl genrsa -out policy.key 2048`"

// Signer holds the private half of a policy key.
type Signer struct{ key *rsa.PrivateKey }

// NewSigner refuses a key that a TPM may be unable to verify.
func NewSigner(key crypto.PrivateKey) (*Signer, error) {
	private, isRSA := key.(*rsa.PrivateKey)
	if !isRSA || !suits(&private.PublicKey) {
		return nil, fmt.Errorf("TPMs accept only RSA keys of %d bits with the exponent %d, and this is not one; %s", keyBits, keyExponent, NewKey)
	}
	return &Signer{private}, nil
}

// Load reads a key from a file or env://VARIABLE, as PEM or DER. It calls password only for an encrypted key.
func Load(ref string, password func() ([]byte, error)) (signer *Signer, err error) {
	if strings.Contains(ref, "-----BEGIN") {
		return nil, failure.Input.Errorf("got the text of a TPM policy key; give a file name or env://VARIABLE")
	}
	key, err := secureboot.ReadKey(ref, password, "a TPM", NewKey)
	if err == nil {
		signer, err = NewSigner(key)
	}
	if err != nil {
		return nil, failure.Input.Errorf("the TPM policy key %s: %w", ref, err)
	}
	return signer, nil
}

// Key returns the public half.
func (s *Signer) Key() Key { return Key{&s.key.PublicKey} }

// Sign returns the policy that admits these values of the register. The same input gives the same bytes.
func (s *Signer) Sign(values []uki.PCR) ([]byte, error) {
	var signed document
	for _, value := range values {
		policy := Digest(value)
		digest := sha256.Sum256(policy)
		signature, err := rsa.SignPKCS1v15(nil, s.key, crypto.SHA256, digest[:])
		if err != nil {
			return nil, fmt.Errorf("signing the TPM policy: %w", err)
		}
		signed.SHA256 = append(signed.SHA256, entry{[]int{Register}, s.Key().fingerprint(), hex.EncodeToString(policy), signature})
	}
	return json.Marshal(signed)
}
