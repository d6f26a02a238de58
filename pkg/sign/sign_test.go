package sign

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

var subject, otherSubject = store.BlobOf([]byte("subject")).Digest, store.BlobOf([]byte("other")).Digest

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func save(t testing.TB, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func pemText(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func pkcs8(key crypto.Signer) string {
	return pemText("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))
}

func newECDSA(curve elliptic.Curve) *ecdsa.PrivateKey {
	return must(ecdsa.GenerateKey(curve, rand.Reader))
}

func newSigner(t testing.TB) *Signer {
	return must(LoadSigner(t.Context(), save(t, pkcs8(newECDSA(elliptic.P256()))), nil))
}

func wantError(t *testing.T, err error, kind failure.Kind, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v; want a %s that says %q", err, kind, text)
	}
}

func TestEveryKindOfKeySignsReproducibly(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"P-256":           pkcs8(newECDSA(elliptic.P256())),
		"P-521":           pkcs8(newECDSA(elliptic.P521())),
		"openssl ecparam": pemText("EC PARAMETERS", []byte{6}) + pemText("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(newECDSA(elliptic.P384())))),
		"RSA":             pemText("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(must(rsa.GenerateKey(rand.Reader, 2048)))),
		"Ed25519":         pkcs8(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))),
	} {
		t.Run(name, func(t *testing.T) {
			signer := must(LoadSigner(t.Context(), save(t, text), func() ([]byte, error) { return nil, errors.New("asked for a password") }))
			key := must(LoadPublicKey(t.Context(), save(t, string(signer.PublicKey().PEM()))))
			bundle := must(signer.Sign(t.Context(), subject))
			if err := key.Verify(bundle, subject); err != nil {
				t.Error(err)
			}
			if !bytes.Equal(bundle, must(signer.Sign(t.Context(), subject))) {
				t.Error("signing again gave other bytes")
			}
			if got := ClaimedKeyID(bundle); got != key.ID() {
				t.Errorf("the bundle names key %q, want %s", got, key.ID())
			}
			wantError(t, key.Verify(bundle, otherSubject), failure.Verification, "for other content")
			wantError(t, newSigner(t).PublicKey().Verify(bundle, subject), failure.Verification, "does not match key")
		})
	}
}

func TestEncryptedKeysAskForThePasswordOnce(t *testing.T) {
	if testing.Short() {
		t.Skip("runs scrypt three times")
	}
	t.Parallel()
	private, public, err := GenerateKey(nil)
	if err != nil || !bytes.HasPrefix(private, []byte("-----BEGIN ENCRYPTED SIGSTORE PRIVATE KEY-----")) {
		t.Fatalf("%.50q, %v", private, err)
	}
	asked := 0
	older := save(t, strings.ReplaceAll(string(private), "SIGSTORE", "COSIGN"))
	signer := must(LoadSigner(t.Context(), older, func() ([]byte, error) { asked++; return nil, nil }))
	must(signer.Sign(t.Context(), subject))
	if asked != 1 || !bytes.Equal(signer.PublicKey().PEM(), public) {
		t.Errorf("asked %d times, and loaded %s", asked, signer.PublicKey().PEM())
	}
	_, err = LoadSigner(t.Context(), older, func() ([]byte, error) { return []byte("guess"), nil })
	if !errors.Is(err, ErrWrongPassword) || !errors.Is(err, failure.Input) {
		t.Errorf("wrong password: %v", err)
	}
	_, err = LoadSigner(t.Context(), older, func() ([]byte, error) { return nil, errors.New("no terminal") })
	wantError(t, err, failure.Input, "no terminal")
}

func TestKeysLoadAsEditorsSaveThem(t *testing.T) {
	private := pkcs8(newECDSA(elliptic.P256()))
	want := must(LoadSigner(t.Context(), save(t, private), nil)).PublicKey()
	for name, edit := range map[string]func(string) string{
		"BOM and CRLF":  func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"no final line": strings.TrimSpace,
		"a comment":     func(s string) string { return "release key\n" + s + "\n\n" },
		"UTF-16": func(s string) string {
			return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s))
		},
	} {
		signer, err := LoadSigner(t.Context(), save(t, edit(private)), nil)
		if err != nil || signer.PublicKey().ID() != want.ID() {
			t.Errorf("private key, %s: %v", name, err)
		}
		key, err := LoadPublicKey(t.Context(), save(t, edit(string(want.PEM()))))
		if err != nil || key.ID() != want.ID() {
			t.Errorf("public key, %s: %v", name, err)
		}
	}
	t.Setenv("RELEASE_KEY", private)
	if got := must(LoadSigner(t.Context(), "env://RELEASE_KEY", nil)).PublicKey(); got.ID() != want.ID() {
		t.Errorf("env:// gave key %s, want %s", got.ID(), want.ID())
	}
}

func TestUnusableKeysAreExplained(t *testing.T) {
	t.Parallel()
	private, public := pkcs8(newECDSA(elliptic.P256())), string(newSigner(t).PublicKey().PEM())
	for ref, want := range map[string]string{
		save(t, public):                            "this is a public key",
		save(t, "hello"):                           "no PEM key",
		save(t, private+private):                   "more than one",
		save(t, strings.Repeat("x", 2<<20)):        "larger than 1 MiB",
		save(t, pkcs8(newECDSA(elliptic.P224()))):  "unsupported kind",
		filepath.Join(t.TempDir(), "absent.key"):   "no such file",
		"env://BUNDLER_TEST_UNSET":                 "BUNDLER_TEST_UNSET is not set",
		"uninstalled://projects/p/keys/release/v1": "sigstore-kms-uninstalled",
	} {
		_, err := LoadSigner(t.Context(), ref, nil)
		wantError(t, err, failure.Input, want)
	}
	_, err := LoadPublicKey(t.Context(), save(t, private))
	wantError(t, err, failure.Input, "this is a private key")
	if _, err := LoadSigner(t.Context(), private, nil); err == nil || strings.Contains(err.Error(), strings.Split(private, "\n")[1]) {
		t.Errorf("a key given in place of its name: %v", err)
	}
}

func TestOnlyASignatureOfTheSubjectPasses(t *testing.T) {
	t.Parallel()
	signer := newSigner(t)
	wrap := func(payloadType, payload string) []byte {
		e := &envelope{PayloadType: payloadType, Payload: []byte(payload)}
		e.Signatures = []envelopeSignature{{must(signer.sign(t.Context(), e.message()))}}
		return must(json.Marshal(sigstoreBundle{MediaType: MediaType, Envelope: e}))
	}
	about := func(predicate string) string {
		return fmt.Sprintf(`{"_type":%q,"subject":[{"digest":{"sha256":%q}}],"predicateType":%q}`, statementType, subject.Hex(), predicate)
	}
	if err := signer.PublicKey().Verify(wrap(payloadType, about(PredicateType)), subject); err != nil {
		t.Fatal(err)
	}
	for want, bundle := range map[string][]byte{
		"an attestation":        wrap(payloadType, about("https://slsa.dev/provenance/v1")),
		"a payload of type":     wrap("text/plain", about(PredicateType)),
		"something other":       wrap(payloadType, "{}"),
		"not a Sigstore bundle": []byte("<html>"),
		"either an envelope":    []byte(`{"mediaType":"` + MediaType + `"}`),
	} {
		wantError(t, signer.PublicKey().Verify(bundle, subject), failure.Verification, want)
	}
}

func TestMessageAndLegacySignaturesAreBoundToTheSubject(t *testing.T) {
	t.Parallel()
	signer := newSigner(t)
	key := signer.PublicKey()
	message := &messageSignature{Signature: must(signer.sign(t.Context(), []byte("subject")))}
	message.Digest.Algorithm = "SHA2_256"
	bundle := must(json.Marshal(sigstoreBundle{MediaType: MediaType, Message: message}))
	payload := fmt.Appendf(nil, `{"critical":{"type":%q,"image":{"docker-manifest-digest":%q}}}`, legacyType, subject)
	signature := must(signer.sign(t.Context(), payload))
	if err := errors.Join(key.Verify(bundle, subject), key.VerifyLegacy(payload, signature, subject)); err != nil {
		t.Error(err)
	}
	wantError(t, key.Verify(bundle, otherSubject), failure.Verification, "does not match")
	wantError(t, key.VerifyLegacy(payload, signature, otherSubject), failure.Verification, "for other content")
	wantError(t, key.VerifyLegacy(append(payload, ' '), signature, subject), failure.Verification, "does not match")
	wantError(t, key.VerifyLegacy([]byte("subject"), message.Signature, subject), failure.Verification, "something other")
}

func FuzzVerify(f *testing.F) {
	signer := newSigner(f)
	f.Add(must(signer.Sign(f.Context(), subject)))
	f.Add([]byte(`{"mediaType":"` + MediaType + `","messageSignature":{"messageDigest":{"algorithm":"SHA2_256"}}}`))
	f.Fuzz(func(t *testing.T, bundle []byte) {
		ClaimedKeyID(bundle)
		if err := signer.PublicKey().Verify(bundle, otherSubject); !errors.Is(err, failure.Verification) {
			t.Errorf("a subject that was never signed: %v", err)
		}
	})
}
