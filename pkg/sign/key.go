// Package sign signs digests and verifies their signatures, with cosign's keys and in cosign's formats. Verifying needs
// no network.
package sign

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/sha256"
	_ "crypto/sha512" // for P-384, P-521 and Ed25519ph
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

const minRSABits = 2048

// PublicKey verifies signatures.
type PublicKey struct {
	key crypto.PublicKey
	der []byte
}

// LoadPublicKey reads a PEM public key. ref is a file, env://VARIABLE or a KMS URI.
func LoadPublicKey(ctx context.Context, ref string) (*PublicKey, error) {
	key, err := loadPublicKey(ctx, ref)
	if err != nil {
		return nil, failure.Input.Mark(fmt.Errorf("public key %s: %w", describe(ref), err))
	}
	return key, nil
}

func loadPublicKey(ctx context.Context, ref string) (*PublicKey, error) {
	if kms, ok := pluginFor(ref); ok {
		return kms.publicKey(ctx)
	}
	block, err := readKey(ref)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(block.Type, "PRIVATE KEY") {
		return nil, errors.New("this is a private key; verifying takes the public half, usually the .pub file beside it")
	}
	return parsePublicKey(pem.EncodeToMemory(block))
}

func parsePublicKey(text []byte) (*PublicKey, error) {
	key, err := cryptoutils.UnmarshalPEMToPublicKey(text)
	if err != nil {
		return nil, fmt.Errorf("not a usable PEM public key: %w", err)
	}
	return newPublicKey(key)
}

func newPublicKey(key crypto.PublicKey) (*PublicKey, error) {
	supported := false
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		supported = key.Curve != elliptic.P224()
	case *rsa.PublicKey:
		supported = key.N.BitLen() >= minRSABits
	case ed25519.PublicKey:
		supported = true
	}
	if !supported {
		return nil, errUnsupportedKey
	}
	der, err := x509.MarshalPKIXPublicKey(key)
	if err != nil {
		return nil, err
	}
	return &PublicKey{key: key, der: der}, nil
}

var errUnsupportedKey = fmt.Errorf("unsupported kind of key; use ECDSA (P-256, P-384, P-521), Ed25519, or RSA of at least %d bits", minRSABits)

// PEM returns the key as cosign writes it to a .pub file.
func (k *PublicKey) PEM() []byte {
	return cryptoutils.PEMEncode(cryptoutils.PublicKeyPEMType, k.der)
}

// ID is a short fingerprint for messages: the first 12 hex digits of the SHA-256 of the key in DER. It is too short to
// base trust on.
func (k *PublicKey) ID() string { return keyID(k.fingerprint()) }

// Digest identifies the key in full: it is the SHA-256 of the key in DER.
func (k *PublicKey) Digest() store.Digest { return store.BlobOf(k.der).Digest }

func (k *PublicKey) fingerprint() [sha256.Size]byte { return sha256.Sum256(k.der) }

func keyID(fingerprint [sha256.Size]byte) string { return hex.EncodeToString(fingerprint[:6]) }

// hashes lists the hashes that a signature by this key may use, with ours first. Releases of cosign differ for the
// larger curves and for Ed25519.
func (k *PublicKey) hashes() []crypto.Hash {
	switch key := k.key.(type) {
	case ed25519.PublicKey:
		return []crypto.Hash{0, crypto.SHA512}
	case *ecdsa.PublicKey:
		switch key.Curve {
		case elliptic.P384():
			return []crypto.Hash{crypto.SHA256, crypto.SHA384}
		case elliptic.P521():
			return []crypto.Hash{crypto.SHA256, crypto.SHA512}
		}
	}
	return []crypto.Hash{crypto.SHA256}
}

func (k *PublicKey) signed(message, signature []byte) bool {
	for _, hash := range k.hashes() {
		if k.signedSum(hash, sum(hash, message), signature) {
			return true
		}
	}
	return false
}

func (k *PublicKey) signedSum(hash crypto.Hash, sum, signature []byte) bool {
	switch key := k.key.(type) {
	case *ecdsa.PublicKey:
		return ecdsa.VerifyASN1(key, sum, signature)
	case *rsa.PublicKey:
		return rsa.VerifyPKCS1v15(key, hash, sum, signature) == nil
	case ed25519.PublicKey:
		return ed25519.VerifyWithOptions(key, sum, signature, &ed25519.Options{Hash: hash}) == nil
	}
	return false
}

// sum hashes message. Hash 0 leaves it whole, as plain Ed25519 wants it.
func sum(hash crypto.Hash, message []byte) []byte {
	if hash == 0 {
		return message
	}
	h := hash.New()
	h.Write(message)
	return h.Sum(nil)
}
