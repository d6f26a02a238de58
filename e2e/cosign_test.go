//go:build e2e

package e2e

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/sign"
)

// signingKey is a key pair as both cosign and our packages take it.
type signingKey struct {
	private, public, password string
	signer                    *sign.Signer
	verifier                  *sign.PublicKey
}

func loadSigningKey(t *testing.T, private, public, password string) signingKey {
	t.Helper()
	signer, err := sign.LoadSigner(t.Context(), private, func() ([]byte, error) { return []byte(password), nil })
	if err != nil {
		t.Fatal(err)
	}
	return signingKey{private, public, password, signer, ocitest.Must(sign.LoadPublicKey(t.Context(), public))}
}

func saveSigningFile(t *testing.T, data []byte) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func ourSigningKey(t *testing.T, password string) signingKey {
	t.Helper()
	private, public, err := sign.GenerateKey([]byte(password))
	if err != nil {
		t.Fatal(err)
	}
	return loadSigningKey(t, saveSigningFile(t, private), saveSigningFile(t, public), password)
}

func cosignsSigningKey(t *testing.T, password string) signingKey {
	t.Helper()
	private, public := cosignKeyPair(t, password)
	return loadSigningKey(t, private, public, password)
}

// pushedArtifact is a test artifact, in a layout and in a real registry.
type pushedArtifact struct {
	t      *testing.T
	client *registry.Client
	dir    string
	root   oci.Descriptor
	ref    string
}

func pushArtifact(t *testing.T, repository string, signers ...*sign.Signer) pushedArtifact {
	t.Helper()
	a := pushedArtifact{t: t, dir: filepath.Join(t.TempDir(), "oci")}
	a.client = registry.New(ocitest.Must(fetch.New(nil, fetch.Options{})), registry.Options{})
	_, a.root = ocitest.Write(t, a.dir, []byte("payload"), signers...)
	a.push(a.dir, repository+":v1")
	a.ref = repository + "@" + string(a.root.Digest)
	return a
}

func (a pushedArtifact) push(dir, ref string) {
	a.t.Helper()
	if _, err := a.client.Push(a.t.Context(), ocitest.Must(oci.OpenLayout(dir)), a.root, ocitest.Must(imageref.Parse(ref))); err != nil {
		a.t.Fatal(err)
	}
}

func (a pushedArtifact) repository(ref string) *registry.Repository {
	return a.client.Direct(ocitest.Must(imageref.Parse(ref)))
}

func (a pushedArtifact) pull() string {
	a.t.Helper()
	dir := filepath.Join(a.t.TempDir(), "pulled")
	w := ocitest.Must(oci.NewWriter(dir))
	signatures, _, err := oci.Pull(a.t.Context(), a.repository(a.ref), a.root, w)
	if err == nil {
		err = w.Commit(a.root, signatures)
	}
	if err != nil {
		a.t.Fatal(err)
	}
	return dir
}

// bothAccept has cosign, and then us, verify ref.
func (a pushedArtifact) bothAccept(ref string, key signingKey) {
	a.t.Helper()
	if err := cosignVerify(a.t, key.public, ref); err != nil {
		a.t.Error(err)
	}
	if err := ocitest.Verify(a.t, a.repository(ref), a.root, key.verifier); err != nil {
		a.t.Error(err)
	}
}

func TestCosignAcceptsEachOfOurSignatures(t *testing.T) {
	first, second, later := ourSigningKey(t, ""), cosignsSigningKey(t, "secret"), ourSigningKey(t, "x")
	a := pushArtifact(t, startRegistry(t)+"/edge", first.signer, second.signer)
	if cosignVerify(t, later.public, a.ref) == nil {
		t.Error("cosign accepts a key that has not signed")
	}
	if added, err := oci.Sign(t.Context(), a.repository(a.ref), a.root, later.signer); !added || err != nil {
		t.Fatalf("signing in the registry: %v, %v", added, err)
	}
	for _, key := range []signingKey{first, second, later} {
		a.bothAccept(a.ref, key)
	}
}

func TestCosignsSignaturesSurvivePullAndPush(t *testing.T) {
	host := startRegistry(t)
	for form, flag := range map[string]string{"bundle": "--new-bundle-format=true", "legacy": "--new-bundle-format=false"} {
		t.Run(form, func(t *testing.T) {
			traveller, resident := ourSigningKey(t, ""), ourSigningKey(t, "secret")
			a, b := pushArtifact(t, host+"/from/"+form), pushArtifact(t, host+"/to/"+form)
			cosignSign(t, traveller.private, traveller.password, a.ref, flag, "-a", "ticket=7")
			cosignSign(t, resident.private, resident.password, b.ref, flag)
			if err := ocitest.Verify(t, a.repository(a.ref), a.root, resident.verifier); !errors.Is(err, failure.Verification) {
				t.Errorf("a key that has not signed: %v", err)
			}
			dir := a.pull()
			if err := ocitest.Verify(t, ocitest.Must(oci.OpenLayout(dir)), a.root, traveller.verifier); err != nil {
				t.Error(err)
			}
			a.push(dir, b.ref)
			b.bothAccept(b.ref, traveller)
			b.bothAccept(b.ref, resident)
			ocitest.Write(t, dir, []byte("a pulled layout can be replaced"))
		})
	}
}

func TestCosignAttestationIsNotASignature(t *testing.T) {
	attester, signer := ourSigningKey(t, ""), ourSigningKey(t, "")
	a := pushArtifact(t, startRegistry(t)+"/edge", signer.signer)
	cosignOffline(t, "attest", attester.private, "", "--type", "https://example.com/scan", "--predicate", saveSigningFile(t, []byte(`{"clean":false}`)), a.ref)
	if referrers := ocitest.Must(a.repository(a.ref).Signatures(t.Context(), a.root)); len(referrers) != 2 {
		t.Fatalf("%d referrers, want the signature and the attestation", len(referrers))
	}
	if err := ocitest.Verify(t, a.repository(a.ref), a.root, attester.verifier); !errors.Is(err, failure.Verification) {
		t.Errorf("the attester's key: %v", err)
	}
	a.bothAccept(a.ref, signer)
}

func TestCosignBlobSignaturesWorkBothWays(t *testing.T) {
	key := cosignsSigningKey(t, "")
	index := oci.NewContent(oci.MediaTypeIndex, []byte(`{"schemaVersion":2}`))
	file, bundle := saveSigningFile(t, index.Data), filepath.Join(t.TempDir(), "bundle.json")
	cosignOffline(t, "sign-blob", key.private, "", "--bundle", bundle, file)
	theirs := ocitest.Must(os.ReadFile(bundle))
	if err := key.verifier.Verify(theirs, index.Digest); err != nil {
		t.Error(err)
	}
	if key.verifier.Verify(theirs, oci.Describe("", nil).Digest) == nil {
		t.Error("the signature passes for other content")
	}
	ours := saveSigningFile(t, ocitest.Must(key.signer.Sign(t.Context(), index.Digest)))
	output(t, cosignCommand(t, "", "verify-blob", "--key", key.public, "--insecure-ignore-tlog", "--bundle", ours, file))
}

func TestCosignAgreesOnEveryKindOfKey(t *testing.T) {
	host := startRegistry(t)
	for kind, key := range map[string]crypto.Signer{
		"p384":    ocitest.Must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)),
		"p521":    ocitest.Must(ecdsa.GenerateKey(elliptic.P521(), rand.Reader)),
		"rsa":     ocitest.Must(rsa.GenerateKey(rand.Reader, 2048)),
		"ed25519": ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)),
	} {
		t.Run(kind, func(t *testing.T) {
			plain := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: ocitest.Must(x509.MarshalPKCS8PrivateKey(key))})
			prefix := filepath.Join(t.TempDir(), "imported")
			output(t, cosignCommand(t, "", "import-key-pair", "--key", saveSigningFile(t, plain), "--output-key-prefix", prefix))
			imported := loadSigningKey(t, prefix+".key", prefix+".pub", "")
			ours := pushArtifact(t, host+"/ours/"+kind, imported.signer)
			ours.bothAccept(ours.ref, imported)
			for form, flag := range map[string]string{"bundle": "--new-bundle-format=true", "legacy": "--new-bundle-format=false"} {
				theirs := pushArtifact(t, host+"/"+form+"/"+kind)
				cosignSign(t, imported.private, "", theirs.ref, flag)
				if err := ocitest.Verify(t, theirs.repository(theirs.ref), theirs.root, imported.verifier); err != nil {
					t.Errorf("%s: %v", form, err)
				}
			}
		})
	}
}

func TestOrasCarriesSignatures(t *testing.T) {
	host, first, second := startRegistry(t), ourSigningKey(t, ""), ourSigningKey(t, "")
	a := pushArtifact(t, host+"/edge", first.signer)
	cosignSign(t, second.private, "", a.ref)
	dir := filepath.Join(t.TempDir(), "carried")
	run(t, "oras", "cp", "-r", "--from-plain-http", "--to-oci-layout", a.ref, dir+":v1")
	run(t, "oras", "cp", "-r", "--from-plain-http", "--to-plain-http", a.ref, host+"/copied:v1")
	run(t, "oras", "cp", "-r", "--from-oci-layout", "--to-plain-http", a.pull()+":latest", host+"/loaded:v1")

	layout := ocitest.Must(oci.OpenLayout(dir))
	root, err := layout.Find(t.Context(), ocitest.ArtifactType, "")
	if err != nil || root.Digest != a.root.Digest {
		t.Fatalf("found %s, %v; want %s", root.Digest, err, a.root.Digest)
	}
	for _, key := range []signingKey{first, second} {
		if err := ocitest.Verify(t, layout, root, key.verifier); err != nil {
			t.Error(err)
		}
		a.bothAccept(host+"/copied:v1", key)
		a.bothAccept(host+"/loaded:v1", key)
	}

	third := ourSigningKey(t, "")
	if _, err := oci.Sign(t.Context(), layout, root, third.signer); err != nil {
		t.Fatal(err)
	}
	run(t, "oras", "cp", "-r", "--from-oci-layout", "--to-plain-http", dir+":v1", host+"/resigned:v1")
	a.bothAccept(host+"/resigned:v1", third)
}
