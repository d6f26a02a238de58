package luks

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"slices"

	"golang.org/x/crypto/argon2"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

const (
	// minIterations is the least that cryptsetup accepts. It is enough for a random key, which cannot be guessed.
	minIterations = 1000
	// These limits lie above what cryptsetup chooses, and keep a damaged header from stalling a boot.
	maxIterations, maxTime, maxMemory = 100_000_000, 1000, 1 << 20
)

// ForSecret derives a slot's key from a random secret of at least 128 bits.
func ForSecret(secret []byte) (bootspec.SlotKey, error) {
	return derive(bootspec.KDF{Type: "pbkdf2", Hash: "sha256", Iterations: minIterations, Salt: random(32)}, secret)
}

// ForPassphrase derives a slot's key from text that a person chose. It uses the parameters that RFC 9106 recommends
// for Argon2id where memory is scarce.
func ForPassphrase(passphrase []byte) (bootspec.SlotKey, error) {
	return derive(bootspec.KDF{Type: "argon2id", Time: 3, Memory: 64 << 10, CPUs: 4, Salt: random(32)}, passphrase)
}

func checkKDF(kdf bootspec.KDF) error {
	switch kdf.Type {
	case "pbkdf2":
		if kdf.Hash == "sha256" && kdf.Iterations >= minIterations && kdf.Iterations <= maxIterations && len(kdf.Salt) > 0 {
			return nil
		}
	case "argon2i", "argon2id":
		if kdf.Time > 0 && kdf.Time <= maxTime && kdf.Memory > 0 && kdf.Memory <= maxMemory && kdf.CPUs > 0 && len(kdf.Salt) > 0 {
			return nil
		}
	}
	return fmt.Errorf("the key derivation function %.20q, or one of its parameters, is not supported", kdf.Type)
}

func derive(kdf bootspec.KDF, passphrase []byte) (bootspec.SlotKey, error) {
	derived := bootspec.SlotKey{KDF: kdf}
	err := checkKDF(kdf)
	switch {
	case err != nil:
	case kdf.Type == "pbkdf2":
		derived.Key, err = pbkdf2.Key(sha256.New, string(passphrase), kdf.Salt, kdf.Iterations, keySize)
	case kdf.Type == "argon2i":
		derived.Key = argon2.Key(passphrase, kdf.Salt, kdf.Time, kdf.Memory, kdf.CPUs, keySize)
	default:
		derived.Key = argon2.IDKey(passphrase, kdf.Salt, kdf.Time, kdf.Memory, kdf.CPUs, keySize)
	}
	return derived, err
}

// digest tells the right volume key from a wrong one, and lists the key slots that hold it.
type digest struct {
	bootspec.KDF
	Keyslots []string `json:"keyslots"`
	Segments []string `json:"segments"`
	Digest   []byte   `json:"digest"`
}

func newDigest(key []byte) (*digest, error) {
	derived, err := ForSecret(key)
	if err != nil {
		return nil, err
	}
	// PBKDF2's first block does not depend on how many follow it.
	return &digest{KDF: derived.KDF, Keyslots: []string{}, Segments: []string{"0"}, Digest: derived.Key[:sha256.Size]}, nil
}

// digest returns the digest of the data's key, or nil.
func (h *Header) digest() *digest {
	for _, d := range h.meta.Digests {
		if d != nil && slices.Contains(d.Segments, "0") {
			return d
		}
	}
	return nil
}

// IsKey reports whether key is the volume key.
func (h *Header) IsKey(key []byte) bool {
	d := h.digest()
	derived, err := derive(d.KDF, key)
	return err == nil && len(d.Digest) == sha256.Size && subtle.ConstantTimeCompare(derived.Key[:sha256.Size], d.Digest) == 1
}
