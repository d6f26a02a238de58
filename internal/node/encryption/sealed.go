package encryption

import (
	"crypto/hmac"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/disk/luks"
	"github.com/bundler/bundler/internal/disk/pcrpolicy"
	"github.com/bundler/bundler/internal/node/tpm"
)

// tpmToken names the key slot whose passphrase the TPM has sealed. There is one for each policy key that the node trusts.
const tpmToken = "bundler-tpm2"

// sealedKey is the data of a tpmToken.
type sealedKey struct {
	PolicyKey string `json:"policyKey"`
	// Proof derives from the volume key and PolicyKey. It shows that the node itself added this token.
	Proof []byte `json:"proof"`
	tpm.Sealed

	key   pcrpolicy.Key
	token luks.Token
}

func sealedKeys(header *luks.Header) (all []sealedKey) {
	for _, token := range header.Tokens(tpmToken) {
		s := sealedKey{token: token}
		err := json.Unmarshal(token.Data, &s)
		if err == nil {
			s.key, err = pcrpolicy.ParseKey(s.PolicyKey)
		}
		if err == nil && len(token.Slots) > 0 {
			all = append(all, s)
		}
	}
	return all
}

// PolicyKeys returns the keys whose kernel images can open the partition that has this header.
func PolicyKeys(header *luks.Header) (keys []pcrpolicy.Key) {
	for _, s := range sealedKeys(header) {
		keys = append(keys, s.key)
	}
	return keys
}

// Trust seals a new passphrase for the kernel images of a policy key, and replaces any earlier one for that key.
// The caller commits the header.
func (k Keys) Trust(chip *tpm.TPM, key pcrpolicy.Key) error {
	_, _, err := k.trust(chip, key)
	return err
}

func (k Keys) trust(chip *tpm.TPM, key pcrpolicy.Key) (secret []byte, sealed tpm.Sealed, err error) {
	secret = make([]byte, 32)
	_, _ = rand.Read(secret) // it never returns an error
	s := sealedKey{PolicyKey: key.PEM()}
	if s.Sealed, err = chip.Seal(secret, key); err != nil {
		return nil, sealed, err
	}
	if s.Proof, err = k.proof(key); err != nil {
		return nil, sealed, err
	}
	derived, err := luks.ForSecret(secret)
	if err != nil {
		return nil, sealed, err
	}
	k.distrust(key.Is)
	slot, err := k.Header.AddSlot(k.Key, derived)
	if err != nil {
		return nil, sealed, err
	}
	return secret, s.Sealed, k.Header.AddToken(tpmToken, []string{slot}, s)
}

// TrustOnly removes the key slots of every other policy key. The caller commits the header.
func (k Keys) TrustOnly(keys ...pcrpolicy.Key) {
	k.distrust(func(key pcrpolicy.Key) bool { return !slices.ContainsFunc(keys, key.Is) })
}

func (k Keys) distrust(unwanted func(pcrpolicy.Key) bool) {
	for _, s := range sealedKeys(k.Header) {
		if unwanted(s.key) {
			k.Header.RemoveToken(s.token)
		}
	}
}

func (k Keys) proof(key pcrpolicy.Key) ([]byte, error) { return k.derive("policy key " + key.PEM()) }

// provenKeys leaves out a policy key that somebody without the volume key has put in the header.
func (k Keys) provenKeys() (keys []pcrpolicy.Key) {
	for _, s := range sealedKeys(k.Header) {
		if proof, err := k.proof(s.key); err == nil && hmac.Equal(proof, s.Proof) {
			keys = append(keys, s.key)
		}
	}
	return keys
}

// unseal returns the volume key, by way of the first token that the TPM opens under policy.
func unseal(chip *tpm.TPM, device io.ReaderAt, header *luks.Header, policy []byte) ([]byte, error) {
	var refusals []error
	for _, s := range sealedKeys(header) {
		var key []byte
		secret, err := chip.Unseal(s.Sealed, s.key, policy)
		if err == nil {
			key, err = header.Unlock(device, secret, s.token.Slots)
		}
		if err == nil {
			return key, nil
		}
		refusals = append(refusals, err)
	}
	if refusals == nil {
		return nil, errors.New("its LUKS2 header has no key for a TPM")
	}
	return nil, errors.Join(refusals...)
}
