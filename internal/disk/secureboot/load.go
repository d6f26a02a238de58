package secureboot

import (
	"cmp"
	"crypto"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/youmark/pkcs8"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
)

const (
	maxKeyFile = 1 << 20
	// keyBits is the minimum RSA key size, and the one size that all firmware supports.
	keyBits = 2048
	newKey  = "make a pair with `openssl req -new -x509 -newkey rsa:2048 -subj /CN=db -days 7300 -keyout db.key -out db.crt`"
)

// ErrPassword means that the password for an encrypted key is wrong or empty.
var ErrPassword = errors.New("the password does not open it")

// Load reads a key and its certificate, each from a file or env://VARIABLE, as PEM or DER. Both may be in one
// PEM file, and the certificate may come with its issuers. It calls password only for an encrypted key.
func Load(keyRef, certRef string, password func() ([]byte, error)) (*Signer, error) {
	if strings.Contains(keyRef+certRef, "-----BEGIN") {
		return nil, failure.Input.Errorf("got the text of a Secure Boot key or certificate; give a file name or env://VARIABLE")
	}
	certs, err := readCertificates(certRef)
	if err != nil {
		return nil, failure.Input.Errorf("the Secure Boot certificate %s: %w", certRef, err)
	}
	key, err := readKey(keyRef, password)
	if err != nil {
		return nil, failure.Input.Errorf("the Secure Boot key %s: %w", keyRef, err)
	}
	own := slices.IndexFunc(certs, func(cert *x509.Certificate) bool { return key.PublicKey.Equal(cert.PublicKey) })
	if own < 0 {
		return nil, failure.Input.Errorf("the Secure Boot certificate %s (%s) is not that of the key %s; give the certificate that was made with the key", certRef, certs[0].Subject, keyRef)
	}
	return &Signer{key, certs[own], slices.Concat(certs[:own], certs[own+1:])}, nil
}

func readCertificates(ref string) (certs []*x509.Certificate, err error) {
	blocks, err := readBlocks(ref, "CERTIFICATE")
	if err != nil {
		return nil, err
	}
	for _, block := range blocks {
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("not an X.509 certificate as PEM or DER (%w); give db.crt, not an .esl or .auth file", err)
		}
		certs = append(certs, cert)
	}
	return certs, nil
}

// ReadKey reads one private key as Load does. If that is a key for bundles, the error says that verifier does not accept
// it, and ends with remedy.
func ReadKey(ref string, password func() ([]byte, error), verifier, remedy string) (crypto.PrivateKey, error) {
	blocks, err := readBlocks(ref, "PRIVATE KEY")
	if err != nil {
		return nil, err
	}
	if len(blocks) > 1 {
		return nil, errors.New("holds more than one key; keep each in a file of its own")
	}
	if kind := blocks[0].Type; strings.HasPrefix(kind, "ENCRYPTED ") && kind != "ENCRYPTED PRIVATE KEY" {
		return nil, fmt.Errorf("is a key for --key (it signs bundles), which %s does not accept; %s", verifier, remedy)
	}
	return parseKey(blocks[0], password)
}

func readKey(ref string, password func() ([]byte, error)) (*rsa.PrivateKey, error) {
	parsed, err := ReadKey(ref, password, "firmware", newKey)
	if err != nil {
		return nil, err
	}
	key, isRSA := parsed.(*rsa.PrivateKey)
	if !isRSA || key.N.BitLen() < keyBits {
		return nil, fmt.Errorf("firmware accepts only RSA keys of %d bits or more, and this is not one; %s", keyBits, newKey)
	}
	return key, nil
}

func parseKey(block *pem.Block, password func() ([]byte, error)) (crypto.PrivateKey, error) {
	switch {
	case block.Headers["DEK-Info"] != "":
		return nil, errors.New("is encrypted in OpenSSL's legacy PEM format; convert it with `openssl pkcs8 -topk8 -in OLD -out NEW`")
	case block.Type == "ENCRYPTED PRIVATE KEY":
		secret, err := password()
		if err != nil {
			return nil, err
		}
		key, _, err := pkcs8.ParsePrivateKey(block.Bytes, secret)
		if err != nil && (len(secret) == 0 || strings.Contains(err.Error(), "incorrect password")) {
			return nil, ErrPassword
		}
		if err != nil {
			return nil, fmt.Errorf("cannot be decrypted (%w); convert it with `openssl pkcs8 -topk8 -v2 aes-256-cbc -in OLD -out NEW`", err)
		}
		return key, nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(block.Bytes); err == nil {
		return key, nil
	}
	if key, err := x509.ParsePKCS8PrivateKey(block.Bytes); err == nil {
		return key, nil
	}
	return nil, errors.New("not a private key as PKCS #1 or PKCS #8; from a .p12 or .pfx file, take it with `openssl pkcs12 -in FILE -out db.pem`")
}

// readBlocks returns the PEM blocks whose type ends with kind. A file that is not PEM is returned as one DER block.
func readBlocks(ref, kind string) ([]*pem.Block, error) {
	data, err := read(ref)
	if err != nil {
		return nil, err
	}
	text := textfile.Decode(data)
	var blocks []*pem.Block
	var other string
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, kind) {
			blocks = append(blocks, block)
		} else {
			other = block.Type
		}
	}
	switch {
	case len(blocks) > 0:
		return blocks, nil
	case other != "":
		return nil, fmt.Errorf("holds a %.40q, and no %s; check which file goes with which flag", other, strings.ToLower(kind))
	case strings.Contains(string(text), "-----BEGIN"):
		return nil, errors.New("holds damaged PEM; want the lines from -----BEGIN to -----END, unindented and with their line breaks")
	}
	return []*pem.Block{{Bytes: data}}, nil
}

func read(ref string) ([]byte, error) {
	if name, ok := strings.CutPrefix(ref, "env://"); ok {
		if text := os.Getenv(name); text != "" {
			return []byte(text), nil
		}
		return nil, fmt.Errorf("the environment variable %s is not set", name)
	}
	data, err := bytesize.ReadFile(ref, maxKeyFile)
	if errors.Is(err, bytesize.ErrTooLarge) {
		return nil, fmt.Errorf("larger than %d MiB, so neither a key nor a certificate", maxKeyFile>>20)
	}
	return data, cmp.Or(errors.Unwrap(err), err) // Load's message has the path already
}
