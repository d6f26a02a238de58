//go:build e2e

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/dev/ocitest"
)

// tokenService signs the tokens that docker-registry verifies. It grants any scope to the login me:word.
type tokenService struct {
	key         *ecdsa.PrivateKey
	certificate []byte
	issued      atomic.Int64
}

func newTokenService() *tokenService {
	key := ocitest.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	return &tokenService{key: key, certificate: ocitest.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))}
}

func (s *tokenService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if user, password, _ := r.BasicAuth(); user != "me" || password != "word" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	var access []map[string]any
	for _, scope := range r.URL.Query()["scope"] {
		parts := strings.Split(scope, ":")
		access = append(access, map[string]any{"type": parts[0], "name": parts[1], "actions": strings.Split(parts[2], ",")})
	}
	encode := func(part map[string]any) string {
		return base64.RawURLEncoding.EncodeToString(ocitest.Must(json.Marshal(part)))
	}
	signed := encode(map[string]any{"typ": "JWT", "alg": "ES256", "x5c": [][]byte{s.certificate}}) + "." +
		encode(map[string]any{"iss": "test", "aud": r.FormValue("service"), "exp": time.Now().Add(time.Hour).Unix(), "access": access})
	sum := sha256.Sum256([]byte(signed))
	a, b, err := ecdsa.Sign(rand.Reader, s.key, sum[:])
	if err != nil {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	s.issued.Add(1)
	signature := append(a.FillBytes(make([]byte, 32)), b.FillBytes(make([]byte, 32))...)
	fmt.Fprintf(w, `{"token":"%s.%s"}`, signed, base64.RawURLEncoding.EncodeToString(signature))
}

func TestPullFromARealRegistryWithTokensBehindARedirect(t *testing.T) {
	w, tokens := newWorkspace(t), newTokenService()
	realm := httptest.NewServer(tokens)
	t.Cleanup(realm.Close)
	w.write("tokens.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: tokens.certificate})))
	host := startRegistry(t, fmt.Sprintf("auth: {token: {realm: %q, service: real, issuer: test, rootcertbundle: %q}}", realm.URL, w.path("tokens.pem")))
	vanity := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the redirecting host is sent credentials")
		}
		http.Redirect(out, r, "http://"+host+strings.Replace(r.URL.RequestURI(), "/v2/", "/v2/team/", 1), http.StatusTemporaryRedirect)
	}))
	t.Cleanup(vanity.Close)
	pull := []string{"pull", vanity.Listener.Addr().String() + "/edge:v1", "pulled", "--key", "edge.pub"}
	w.exits(4, pull, "`docker login "+host+"`")

	if err := os.MkdirAll(w.path("home/.docker"), 0o700); err != nil {
		t.Fatal(err)
	}
	w.write("home/.docker/config.json", fmt.Sprintf(`{"auths":{%q:{"username":"me","password":"word"}}}`, host))
	w.run(w.buildArgs(profileHead)...)
	w.run("push", "out/oci", host+"/team/edge:v1")
	tokens.issued.Store(0)
	w.run(pull...)
	if got, want := w.digest("pulled"), w.digest("out/oci"); got != want || tokens.issued.Load() != 1 {
		t.Errorf("pulled %s with %d tokens, want %s with one", got, tokens.issued.Load(), want)
	}
}
