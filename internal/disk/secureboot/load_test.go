package secureboot

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/youmark/pkcs8"
	"golang.org/x/text/encoding/unicode"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/ocitest"
)

func armour(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func encrypted(key *rsa.PrivateKey, password string) string {
	return armour("ENCRYPTED PRIVATE KEY", ocitest.Must(pkcs8.MarshalPrivateKey(key, []byte(password), nil)))
}

func loadTexts(t *testing.T, key, cert string) (*Signer, error) {
	t.Helper()
	dir := t.TempDir()
	keyFile, certFile := filepath.Join(dir, "db.key"), filepath.Join(dir, "db.crt")
	if err := errors.Join(os.WriteFile(keyFile, []byte(key), 0o600), os.WriteFile(certFile, []byte(cert), 0o600)); err != nil {
		t.Fatal(err)
	}
	return Load(keyFile, certFile, func() ([]byte, error) { return []byte("secret"), nil })
}

func TestEveryWayToSaveAKeyGivesTheSameSignature(t *testing.T) {
	s := company()
	keyDER := ocitest.Must(x509.MarshalPKCS8PrivateKey(s.key))
	key, cert := armour("PRIVATE KEY", keyDER), armour("CERTIFICATE", s.cert.Raw)
	windows := func(text string) string {
		return ocitest.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n")))
	}
	want := ocitest.Must(s.Sign(unsigned))
	for name, files := range map[string][2]string{
		"PKCS #8":         {key, cert},
		"PKCS #1":         {armour("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(s.key)), cert},
		"encrypted":       {encrypted(s.key, "secret"), cert},
		"DER":             {string(keyDER), string(s.cert.Raw)},
		"in one file":     {"Bag Attributes\n" + cert + key, "Bag Attributes\n" + cert + key},
		"from PowerShell": {windows(key), windows(cert)},
		"with a BOM":      {"\ufeff" + key, "\ufeff" + cert},
	} {
		loaded, err := loadTexts(t, files[0], files[1])
		if err != nil || !bytes.Equal(ocitest.Must(loaded.Sign(unsigned)), want) {
			t.Errorf("%s: another signature, or %v", name, err)
		}
	}
	t.Setenv("PAIR", key+cert)
	if loaded, err := Load("env://PAIR", "env://PAIR", nil); err != nil || !bytes.Equal(ocitest.Must(loaded.Sign(unsigned)), want) {
		t.Errorf("from a variable: another signature, or %v", err)
	}
}

func TestACertificateMayComeBehindItsIssuer(t *testing.T) {
	t.Parallel()
	s, err := loadTexts(t, encrypted(release().key, "secret"), armour("CERTIFICATE", department().cert.Raw)+armour("CERTIFICATE", release().cert.Raw))
	if err != nil {
		t.Fatal(err)
	}
	if err := Admits(firmware(certList(company()), nil), ocitest.Must(s.Sign(unsigned))); err != nil || !s.Certificate().Equal(release().cert) {
		t.Errorf("signed by %s: %v", s.Certificate().Subject, err)
	}
}

func TestAnUnusableKeyIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	s := company()
	key, cert := armour("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(s.key)), armour("CERTIFICATE", s.cert.Raw)
	curve := ocitest.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	short := ocitest.Must(rsa.GenerateKey(rand.Reader, 1024))
	for _, c := range []struct{ key, cert, want string }{
		{key, armour("CERTIFICATE", namesake().cert.Raw), "(CN=company) is not that of the key"},
		{armour("EC PRIVATE KEY", ocitest.Must(x509.MarshalECPrivateKey(curve))), cert, "only RSA keys"},
		{armour("PRIVATE KEY", ocitest.Must(x509.MarshalPKCS8PrivateKey(curve))), cert, "only RSA keys"},
		{armour("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(short)), cert, "2048 bits or more"},
		{encrypted(s.key, "another"), cert, "the password does not open it"},
		{armour("ENCRYPTED PRIVATE KEY", []byte("x")), cert, "cannot be decrypted"},
		{strings.Replace(key, "-\n", "-\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n", 1), cert, "openssl pkcs8 -topk8"},
		{armour("ENCRYPTED SIGSTORE PRIVATE KEY", []byte("{}")), cert, "is a key for --key"},
		{cert, key, "which file goes with which flag"},
		{key + key, cert, "more than one key"},
		{strings.ReplaceAll(key, "\n", " "), cert, "damaged PEM"},
		{"", cert, "not a private key"},
		{key, string(certList(s)), "not an .esl"},
		{strings.Repeat("x", maxKeyFile+1), cert, "larger than 1 MiB"},
	} {
		if _, err := loadTexts(t, c.key, c.cert); !errors.Is(err, failure.Input) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v; want %q", err, c.want)
		}
	}
	if _, err := Load(key, "db.crt", nil); err == nil || strings.Contains(err.Error(), "BEGIN") {
		t.Errorf("the text of a key as its name: %v", err)
	}
}
