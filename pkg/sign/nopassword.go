package sign

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"

	"golang.org/x/crypto/nacl/secretbox"
)

// cosign reads only encrypted keys, and only with costly scrypt parameters. With an empty password that cost protects
// nothing, since anyone who has the file can pay it once. So such keys all get the same salt, for which the result of
// scrypt is a constant. A key with a password has a random salt, and never takes this way.
const (
	noPasswordSalt = "bundler: a key with no password."
	// noPasswordSecret is scrypt of the empty password with noPasswordSalt and noPasswordCost.
	noPasswordSecret = "bc8147c6a9de2a47e7a9f0019aa9b49b8c7398defeed4d5361c71ca2f2cc766a"
)

var noPasswordCost = scryptCost{N: 1 << 16, R: 8, P: 1}

type scryptCost struct {
	N int `json:"N"`
	R int `json:"r"`
	P int `json:"p"`
}

// sealedKey is the content of an ENCRYPTED SIGSTORE PRIVATE KEY.
type sealedKey struct {
	KDF struct {
		Name   string     `json:"name"`
		Params scryptCost `json:"params"`
		Salt   []byte     `json:"salt"`
	} `json:"kdf"`
	Cipher struct {
		Name  string `json:"name"`
		Nonce []byte `json:"nonce"`
	} `json:"cipher"`
	Ciphertext []byte `json:"ciphertext"`
}

const (
	kdfName    = "scrypt"
	cipherName = "nacl/secretbox"
	nonceSize  = 24
)

func noPasswordBox() *[32]byte {
	secret, _ := hex.DecodeString(noPasswordSecret) // the constant is valid
	return (*[32]byte)(secret)
}

func sealWithoutPassword(key crypto.PrivateKey) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	var nonce [nonceSize]byte
	_, _ = rand.Read(nonce[:]) // it never fails
	var sealed sealedKey
	sealed.KDF.Name, sealed.KDF.Params, sealed.KDF.Salt = kdfName, noPasswordCost, []byte(noPasswordSalt)
	sealed.Cipher.Name, sealed.Cipher.Nonce = cipherName, nonce[:]
	sealed.Ciphertext = secretbox.Seal(nil, der, &nonce, noPasswordBox())
	return json.Marshal(sealed)
}

// openWithoutPassword returns the PKCS #8 form of a key that sealWithoutPassword made. It reports false for any other.
func openWithoutPassword(data []byte) (der []byte, ok bool) {
	var sealed sealedKey
	if json.Unmarshal(data, &sealed) != nil || len(sealed.Cipher.Nonce) != nonceSize || sealed.Cipher.Name != cipherName ||
		sealed.KDF.Name != kdfName || sealed.KDF.Params != noPasswordCost || string(sealed.KDF.Salt) != noPasswordSalt {
		return nil, false
	}
	return secretbox.Open(nil, sealed.Ciphertext, (*[nonceSize]byte)(sealed.Cipher.Nonce), noPasswordBox())
}
