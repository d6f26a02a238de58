package sign

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"strings"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/bundler/bundler/pkg/store"
)

// ErrWrongPassword reports an encrypted key that the password did not unlock.
var ErrWrongPassword = errors.New("wrong password (COSIGN_PASSWORD), or a damaged key")

// Signer holds a private key, or the name of one in a KMS. It is safe for concurrent use.
type Signer struct {
	public *PublicKey
	sign   func(ctx context.Context, message []byte) ([]byte, error)
	// deferred says that the key is decrypted only for its first signature.
	deferred bool
}

// GenerateKey makes an ECDSA P-256 key pair as `cosign generate-key-pair` does. The private half is encrypted even when
// the password is empty, since cosign reads no other kind.
func GenerateKey(password []byte) (privatePEM, publicPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	public, err := newPublicKey(key.Public())
	if err != nil {
		return nil, nil, err
	}
	var sealed []byte
	if len(password) == 0 {
		sealed, err = sealWithoutPassword(key)
	} else {
		sealed, err = cryptoutils.MarshalPrivateKeyToEncryptedDER(key, cryptoutils.StaticPasswordFunc(password))
	}
	if err != nil {
		return nil, nil, err
	}
	return cryptoutils.PEMEncode(cryptoutils.EncryptedSigstorePrivateKeyPEMType, sealed), public.PEM(), nil
}

// notNil is needed because cryptoutils takes a nil password for "not encrypted".
func notNil(password []byte) []byte { return append([]byte{}, password...) }

// LoadSigner opens a private key. ref is a PEM file, env://VARIABLE, or a KMS URI such as awskms://..., served by the
// program sigstore-kms-<scheme> on PATH. password is called once, only for an encrypted key; nil means an empty one.
func LoadSigner(ctx context.Context, ref string, password func() ([]byte, error)) (*Signer, error) {
	return LoadLazySigner(ctx, ref, password, nil)
}

func loadSigner(ctx context.Context, ref string, password func() ([]byte, error), cache *store.Store) (*Signer, error) {
	if kms, ok := pluginFor(ref); ok {
		public, err := kms.publicKey(ctx)
		return &Signer{public: public, sign: kms.sign}, err
	}
	block, err := readKey(ref)
	if err != nil {
		return nil, err
	}
	if !isEncrypted(block) {
		return fileSigner(block, password)
	}
	locked := lockedKey{block: block}
	if password != nil {
		secret, err := password()
		if err != nil {
			return nil, err
		}
		locked.password = notNil(secret)
	}
	if der, ok := openWithoutPassword(block.Bytes); ok && len(locked.password) == 0 {
		return fileSigner(&pem.Block{Type: string(cryptoutils.PrivateKeyPEMType), Bytes: der}, nil)
	}
	if cache == nil {
		return fileSigner(block, func() ([]byte, error) { return locked.password, nil })
	}
	return locked.signer(cache)
}

func fileSigner(block *pem.Block, password func() ([]byte, error)) (*Signer, error) {
	key, err := unlock(block, password)
	if err != nil {
		return nil, err
	}
	public, err := newPublicKey(key.Public())
	if err != nil {
		return nil, err
	}
	hash := public.hashes()[0]
	return &Signer{public: public, sign: func(_ context.Context, message []byte) ([]byte, error) {
		// With no random source ECDSA follows RFC 6979, so a rebuild gives the same signature and a registry does not
		// collect one more at every push.
		return key.Sign(nil, sum(hash, message), hash)
	}}, nil
}

func unlock(block *pem.Block, password func() ([]byte, error)) (crypto.Signer, error) {
	if strings.HasSuffix(block.Type, "PUBLIC KEY") {
		return nil, errors.New("this is a public key; signing takes the private half, usually the .key file beside it")
	}
	decrypting := false
	key, err := cryptoutils.UnmarshalPEMToPrivateKey(pem.EncodeToMemory(block), func(bool) (secret []byte, err error) {
		if password != nil {
			secret, err = password()
		}
		decrypting = err == nil
		return notNil(secret), err
	})
	if err != nil && decrypting {
		return nil, ErrWrongPassword
	}
	if err != nil {
		return nil, err
	}
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, errUnsupportedKey
	}
	return signer, nil
}

// PublicKey returns the key that verifies what s signs.
func (s *Signer) PublicKey() *PublicKey { return s.public }
