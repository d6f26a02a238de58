package sign

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// LoadLazySigner is LoadSigner for a caller that may have nothing new to sign. Decrypting a key is slow on purpose, and
// an encrypted key hides its public half. So once a key has been decrypted, its public half is noted in cache. Given the
// same key and password again, the Signer decrypts it only when it has to make a signature.
//
// A wrong password fails at once, as with LoadSigner. Whoever cannot decrypt the key cannot forge the note, and nothing
// on disk helps to guess the password. With a nil cache, this is LoadSigner.
func LoadLazySigner(ctx context.Context, ref string, password func() ([]byte, error), cache *store.Store) (*Signer, error) {
	signer, err := loadSigner(ctx, ref, password, cache)
	if err != nil {
		return nil, failure.Input.Mark(fmt.Errorf("signing key %s: %w", describe(ref), err))
	}
	return signer, nil
}

func isEncrypted(block *pem.Block) bool {
	return block.Type == string(cryptoutils.EncryptedSigstorePrivateKeyPEMType) || block.Type == "ENCRYPTED COSIGN PRIVATE KEY"
}

// lockedKey is an encrypted key, with the password that was given for it.
type lockedKey struct {
	block    *pem.Block
	password []byte
}

// signer decrypts the key, unless cache has a note that was made with the same key and password.
func (k lockedKey) signer(cache *store.Store) (*Signer, error) {
	secret, ok := k.noteSecret()
	if !ok {
		return k.decrypt()
	}
	if public := k.recall(cache, secret); public != nil {
		return k.deferred(public), nil
	}
	signer, err := k.decrypt()
	if err == nil {
		k.note(cache, secret, signer.public)
	}
	return signer, err
}

func (k lockedKey) decrypt() (*Signer, error) {
	// Decrypting takes 64 MiB. That should not come on top of garbage, and the collector would afterwards let garbage
	// grow to twice as much.
	debug.FreeOSMemory()
	defer debug.FreeOSMemory()
	return fileSigner(k.block, func() ([]byte, error) { return k.password, nil })
}

func (k lockedKey) deferred(public *PublicKey) *Signer {
	decrypted := sync.OnceValues(k.decrypt)
	return &Signer{public: public, deferred: true, sign: func(ctx context.Context, message []byte) ([]byte, error) {
		signer, err := decrypted()
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(signer.public.der, public.der) {
			return nil, errors.New("the cache names the wrong public half for this key; use an empty cache directory")
		}
		return signer.sign(ctx, message)
	}}
}

// noteSecret returns the key of the note's HMAC. A note sealed with the key file and the password alone would let a
// thief test passwords without the cost of decrypting. So unless the password is empty, it also takes a secret that
// exists only in memory. ok is false on a system that cannot keep one.
func (k lockedKey) noteSecret() (secret []byte, ok bool) {
	var volatile []byte
	if len(k.password) > 0 {
		volatile, ok = volatileSecret()
		if !ok {
			return nil, false
		}
	}
	return authenticate(volatile, fmt.Appendf(nil, "bundler key note 1 %x %x", k.block.Bytes, k.password)), true
}

func authenticate(secret, data []byte) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write(data)
	return mac.Sum(nil)
}

func (k lockedKey) tag() string {
	return "public half of " + string(store.BlobOf(k.block.Bytes).Digest)
}

// note stores an HMAC and then the public key. It ignores failure, which only costs the next run a decryption.
func (k lockedKey) note(cache *store.Store, secret []byte, public *PublicKey) {
	text := public.PEM()
	blob, err := cache.Put(bytes.NewReader(append(authenticate(secret, text), text...)))
	if err == nil {
		_ = cache.SetTag(k.tag(), blob.Digest)
	}
}

// recall returns nil unless cache has a note that was made with secret.
func (k lockedKey) recall(cache *store.Store, secret []byte) *PublicKey {
	digest, ok := cache.Tag(k.tag())
	if !ok {
		return nil
	}
	data, err := cache.Read(digest, maxKeySize)
	if err != nil || len(data) < sha256.Size {
		return nil
	}
	mac, text := data[:sha256.Size], data[sha256.Size:]
	if !hmac.Equal(mac, authenticate(secret, text)) {
		return nil
	}
	public, _ := parsePublicKey(text)
	return public
}

// signOrReuse takes nothing from the earlier bundles but a signature of exactly this message.
func (s *Signer) signOrReuse(ctx context.Context, message []byte, earlier [][]byte) ([]byte, error) {
	for _, data := range earlier {
		var b sigstoreBundle
		if !s.deferred || json.Unmarshal(data, &b) != nil || b.Envelope == nil || len(b.Envelope.Signatures) != 1 {
			continue
		}
		signature := b.Envelope.Signatures[0].Sig
		hash := s.public.hashes()[0]
		if s.public.signedSum(hash, sum(hash, message), signature) {
			return signature, nil
		}
	}
	return s.sign(ctx, message)
}
