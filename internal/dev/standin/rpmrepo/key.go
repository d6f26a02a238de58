package rpmrepo

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// made is the date on every key, signature and package.
var made = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

// Key is an Ed25519 OpenPGP signing key. It is no secret: see NewKey.
type Key struct {
	entity *openpgp.Entity
	public []byte
}

// NewKey derives a key from name alone, so that a lock made against one run of
// a stand-in holds for the next. For a different key, give a different name.
func NewKey(name string) (*Key, error) {
	settings := config()
	settings.Rand = rand.NewChaCha8(sha256.Sum256([]byte(name)))
	entity, err := openpgp.NewEntity(name, "stand-in", "", settings)
	if err != nil {
		return nil, fmt.Errorf("key %q: %w", name, err)
	}
	entity.Subkeys = nil
	var public bytes.Buffer
	w, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
	if err != nil {
		return nil, err
	}
	if err := entity.Serialize(w); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return &Key{entity, append(public.Bytes(), '\n')}, nil
}

func config() *packet.Config {
	return &packet.Config{
		Algorithm:                             packet.PubKeyAlgoEdDSA,
		DefaultHash:                           crypto.SHA256,
		Time:                                  func() time.Time { return made },
		NonDeterministicSignaturesViaNotation: new(false),
	}
}

// Public returns the public key, armoured.
func (k *Key) Public() []byte { return bytes.Clone(k.public) }

// Fingerprint returns the key's fingerprint in upper-case hex.
func (k *Key) Fingerprint() string { return fmt.Sprintf("%X", k.entity.PrimaryKey.Fingerprint) }

// Sign returns an armoured detached signature of data, as in repomd.xml.asc.
func (k *Key) Sign(data []byte) ([]byte, error) {
	var signature bytes.Buffer
	err := openpgp.ArmoredDetachSign(&signature, k.entity, bytes.NewReader(data), config())
	return append(signature.Bytes(), '\n'), err
}

func (k *Key) signBinary(data []byte) ([]byte, error) {
	var signature bytes.Buffer
	err := openpgp.DetachSign(&signature, k.entity, bytes.NewReader(data), config())
	return signature.Bytes(), err
}
