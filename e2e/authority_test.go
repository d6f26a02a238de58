//go:build e2e

package e2e

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/digitorus/timestamp"
	"github.com/go-openapi/runtime"
	"github.com/sigstore/rekor/pkg/generated/models"
	rekor "github.com/sigstore/rekor/pkg/types"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/testing/ca"
	"github.com/sigstore/sigstore-go/pkg/tlog"
	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/bundler/bundler/internal/dev/ocitest"
)

// authority stands in for Sigstore's certificate authority, transparency log and timestamp authority, as far as real
// cosign needs them to sign without a key. It certifies whatever identity a token claims.
type authority struct {
	t   *testing.T
	url string

	root, stamper       *x509.Certificate
	rootKey, stamperKey *ecdsa.PrivateKey
	log                 *ca.VirtualSigstore
}

type tokenClaims struct {
	Issuer   string `json:"iss"`
	Subject  string `json:"sub"`
	Email    string `json:"email"`
	Verified bool   `json:"email_verified"`
}

func startAuthority(t *testing.T) *authority {
	t.Helper()
	a := &authority{t: t, log: ocitest.Must(ca.NewVirtualSigstore()), stamperKey: ocitest.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	var err error
	a.root, a.rootKey, err = ca.GenerateRootCa()
	check(t, err)
	a.stamper = ocitest.Must(ca.GenerateTSALeafCert(time.Now().Add(-time.Minute), a.stamperKey, a.root, a.rootKey))
	routes := http.NewServeMux()
	routes.HandleFunc("POST /api/v1/signingCert", a.certify)
	routes.HandleFunc("POST /api/v1/log/entries", a.record)
	routes.HandleFunc("POST /timestamp", a.stamp)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	a.url = server.URL
	return a
}

// trustedRoot lists the certificate authority, and either the log or the timestamp authority.
func (a *authority) trustedRoot(withLog bool) string {
	since := time.Now().Add(-time.Hour)
	certificates := []root.CertificateAuthority{&root.FulcioCertificateAuthority{Root: a.root, ValidityPeriodStart: since}}
	stampers, logs := []root.TimestampingAuthority{&root.SigstoreTimestampingAuthority{Root: a.root, Leaf: a.stamper, ValidityPeriodStart: since}}, a.log.RekorLogs()
	for id, log := range logs {
		log.ID = ocitest.Must(hex.DecodeString(id))
	}
	if withLog {
		stampers = nil
	} else {
		logs = nil
	}
	return string(ocitest.Must(ocitest.Must(root.NewTrustedRoot(root.TrustedRootMediaType01, certificates, nil, stampers, logs)).MarshalJSON()))
}

// cosign runs sign or attest as an identity, with an entry in the log or else with a timestamp.
func (a *authority) cosign(verb, issuer, email string, withLog bool, args ...string) {
	a.t.Helper()
	encode := base64.RawURLEncoding.EncodeToString
	token := encode([]byte(`{"alg":"RS256"}`)) + "." + encode(ocitest.Must(json.Marshal(tokenClaims{issuer, email, email, true}))) + "." + encode([]byte("unsigned"))
	flags := []string{
		verb, "--yes", "--use-signing-config=false", "--insecure-skip-verify", "--identity-token", token,
		"--fulcio-url", a.url, "--rekor-url", a.url, "--oidc-issuer", a.url,
	}
	if !withLog {
		flags = append(flags, "--tlog-upload=false", "--timestamp-server-url", a.url+"/timestamp")
	}
	output(a.t, cosignCommand(a.t, "", append(flags, args...)...))
}

func (a *authority) certify(w http.ResponseWriter, r *http.Request) {
	var request struct{ PublicKey struct{ Content []byte } }
	var claims tokenClaims
	check(a.t, json.NewDecoder(r.Body).Decode(&request))
	check(a.t, json.Unmarshal(ocitest.Must(base64.RawURLEncoding.DecodeString(strings.Split(r.Header.Get("Authorization"), ".")[1])), &claims))
	key, err := cryptoutils.UnmarshalPEMToPublicKey(request.PublicKey.Content)
	if err != nil {
		key = ocitest.Must(x509.ParsePKIXPublicKey(request.PublicKey.Content))
	}
	leaf := &x509.Certificate{
		EmailAddresses: []string{claims.Email}, NotBefore: time.Now().Add(-time.Minute), NotAfter: time.Now().Add(10 * time.Minute),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning},
		ExtraExtensions: []pkix.Extension{{Id: asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57264, 1, 1}, Value: []byte(claims.Issuer)}},
	}
	w.WriteHeader(http.StatusCreated)
	for _, der := range [][]byte{ocitest.Must(x509.CreateCertificate(rand.Reader, leaf, a.root, key, a.rootKey)), a.root.Raw} {
		_, _ = w.Write(cryptoutils.PEMEncode(cryptoutils.CertificatePEMType, der))
	}
}

func (a *authority) record(w http.ResponseWriter, r *http.Request) {
	proposed := ocitest.Must(models.UnmarshalProposedEntry(r.Body, runtime.JSONConsumer()))
	body := ocitest.Must(rekor.CanonicalizeEntry(r.Context(), ocitest.Must(rekor.CreateVersionedEntry(proposed))))
	entry := tlog.RekorPayload{Body: base64.StdEncoding.EncodeToString(body), IntegratedTime: time.Now().Unix(), LogID: ocitest.Must(a.log.RekorLogID())}
	proof := ocitest.Must(a.log.GetInclusionProof(body))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusCreated)
	_ = json.NewEncoder(w).Encode(models.LogEntry{*proof.RootHash: {
		Body: entry.Body, IntegratedTime: &entry.IntegratedTime, LogID: &entry.LogID, LogIndex: &entry.LogIndex,
		Verification: &models.LogEntryAnonVerification{SignedEntryTimestamp: ocitest.Must(a.log.RekorSignPayload(entry)), InclusionProof: proof},
	}})
}

func (a *authority) stamp(w http.ResponseWriter, r *http.Request) {
	request := ocitest.Must(timestamp.ParseRequest(ocitest.Must(io.ReadAll(r.Body))))
	stamp := timestamp.Timestamp{
		HashAlgorithm: request.HashAlgorithm, HashedMessage: request.HashedMessage, Nonce: request.Nonce, Time: time.Now(),
		Policy: asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57264, 2}, AddTSACertificate: request.Certificates,
	}
	w.Header().Set("Content-Type", "application/timestamp-reply")
	_, _ = io.Copy(w, bytes.NewReader(ocitest.Must(stamp.CreateResponseWithOpts(a.stamper, a.stamperKey, crypto.SHA256))))
}
