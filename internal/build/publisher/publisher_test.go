package publisher

import (
	"crypto"
	"crypto/ed25519"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/testing/data"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/theupdateframework/go-tuf/v2/metadata"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

// The signature and the roots are sigstore-go's own test data. Real Fulcio, Rekor and a certificate log made them.
func TestASignatureFromRealServersNeedsItsCertificateInALog(t *testing.T) {
	t.Parallel()
	const subject = store.Digest("sha256:bc103b4a84971ef6459b294a2b98568a2bfb72cded09d4acd1e16366a401f95b")
	own, public := data.TrustedRoot(t, "scaffolding.json"), data.TrustedRoot(t, "public-good.json")
	otherLog := ocitest.Must(root.NewTrustedRoot(root.TrustedRootMediaType01, own.FulcioCertificateAuthorities(), public.CTLogs(), nil, own.RekorLogs()))
	signed := candidate{data: ocitest.Must(data.Bundle(t, "othername.sigstore.json").MarshalJSON())}
	for name, c := range map[string]struct {
		trusted  *root.TrustedRoot
		identity string
		subject  store.Digest
		want     string
	}{
		"its own root":            {own, "foo!.*", subject, ""},
		"a part of the identity":  {own, "foo|bar", subject, "expected SAN value"},
		"other content":           {own, "foo!.*", store.BlobOf(nil).Digest, "digest"},
		"the public instance":     {public, "foo!.*", subject, "transparency log"},
		"another certificate log": {otherLog, "foo!.*", subject, "SCT"},
	} {
		authority := ocitest.Must(NewAuthority(ocitest.Must(c.trusted.MarshalJSON())))
		signer, err := authority.verify(profile.VerifyRule{Issuer: "http://oidc.local:8080", Identity: c.identity}, signed, c.subject)
		if c.want == "" && (err != nil || signer.Identity != "foo!oidc.local") || c.want != "" && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: %+v, %v", name, signer, err)
		}
	}
}

// tufFiles returns a repository, by path, in which one new key has every role.
func tufFiles(t *testing.T, trustedRoot []byte, expires time.Time) map[string][]byte {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	signer, keys, targets := ocitest.Must(signature.LoadSigner(private, crypto.Hash(0))), metadata.Root(expires), metadata.Targets(expires)
	for _, role := range metadata.TOP_LEVEL_ROLE_NAMES {
		if err := keys.Signed.AddKey(ocitest.Must(metadata.KeyFromPublicKey(public)), role); err != nil {
			t.Fatal(err)
		}
	}
	targets.Signed.Targets[trustedRootTarget] = ocitest.Must(metadata.TargetFile().FromBytes(trustedRootTarget, trustedRoot))
	files := map[string][]byte{fmt.Sprintf("/targets/%s.%s", store.BlobOf(trustedRoot).Digest.Hex(), trustedRootTarget): trustedRoot}
	for path, role := range map[string]interface {
		Sign(signature.Signer) (*metadata.Signature, error)
		ToBytes(bool) ([]byte, error)
	}{"/1.root.json": keys, "/1.targets.json": targets, "/1.snapshot.json": metadata.Snapshot(expires), "/timestamp.json": metadata.Timestamp(expires)} {
		ocitest.Must(role.Sign(signer))
		files[path] = ocitest.Must(role.ToBytes(false))
	}
	return files
}

func TestATrustedRootIsTakenOnlyAsTheRepositorysKeysSignedIt(t *testing.T) {
	t.Parallel()
	content, tomorrow := []byte(`{"a": "root"}`), time.Now().Add(24*time.Hour)
	good, expired := tufFiles(t, content, tomorrow), tufFiles(t, content, time.Now().Add(-time.Hour))
	get := func(files map[string][]byte, keys []byte) (Repository, string, []byte, error) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if files[r.URL.Path] == nil {
				w.WriteHeader(http.StatusNotFound)
			}
			_, _ = w.Write(files[r.URL.Path])
		}))
		defer server.Close()
		blobs := ocitest.Must(store.Open(t.TempDir()))
		defer blobs.Close()
		repository := Repository{server.URL, keys}
		address, got, err := repository.TrustedRoot(t.Context(), ocitest.Must(fetch.New(blobs, fetch.Options{})))
		return repository, address, got, err
	}
	repository, address, got, err := get(good, good["/1.root.json"])
	if err != nil || string(got) != string(content) || !repository.Published(address) || good[strings.TrimPrefix(address, repository.URL)] == nil {
		t.Errorf("got %s from %s: %v", got, address, err)
	}
	_, _, _, err = get(tufFiles(t, content, tomorrow), good["/1.root.json"])
	expect.Error(t, err, failure.Verification, "not enough signatures")
	_, _, _, err = get(expired, expired["/1.root.json"])
	expect.Error(t, err, failure.Verification, "expired")
	_, _, _, err = get(nil, good["/1.root.json"])
	expect.Error(t, err, failure.Network, "timestamp.json")
}
