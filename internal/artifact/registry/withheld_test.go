package registry_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

// refuser is a registry with no repositories, whose only valid password is "right".
type refuser struct {
	scheme string // Bearer, Basic or none
	// atToken and atManifest are the statuses for a client that the registry knows. A token is given if atToken is 0.
	atToken, atManifest int
	message, retryAfter string
	// blocked is the start of the paths that a proxy answers for.
	blocked string
}

func (f refuser) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	refuse := func(status int, message string) {
		if status == http.StatusUnauthorized && f.scheme != "" {
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`%s realm="http://%s/token",service="test"`, f.scheme, r.Host))
		}
		w.Header().Set("Retry-After", f.retryAfter)
		http.Error(w, fmt.Sprintf(`{"errors":[{"code":"DENIED","message":%q}]}`, message), status)
	}
	_, password, hasLogin := r.BasicAuth()
	switch isToken := r.URL.Path == "/token"; {
	case f.blocked != "" && strings.HasPrefix(r.URL.Path, f.blocked):
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, "<html>Blocked by policy</html>")
	case hasLogin && password != "right":
		refuse(max(f.atToken, http.StatusUnauthorized), "denied")
	case isToken && f.atToken != 0 && r.URL.Query().Has("scope"):
		refuse(f.atToken, f.message)
	case isToken:
		fmt.Fprint(w, `{"token":"issued"}`)
	case f.scheme != "" && r.Header.Get("Authorization") == "":
		refuse(http.StatusUnauthorized, "authentication required")
	case r.URL.Path != "/v2/":
		refuse(f.atManifest, f.message)
	}
}

func TestOnlyARefusalOfTheRepositoryItselfCountsAsWithheld(t *testing.T) {
	config := t.TempDir()
	t.Setenv("DOCKER_CONFIG", config)
	blobs := ocitest.Must(store.Open(t.TempDir()))
	defer blobs.Close()
	fetcher := ocitest.Must(fetch.New(blobs, fetch.Options{Backoff: time.Millisecond}))
	for name, c := range map[string]struct {
		refuser
		password string
		want     bool
	}{
		"401 with an anonymous token":      {refuser{scheme: "Bearer", atManifest: 401}, "", true},
		"401 with a good login":            {refuser{scheme: "Bearer", atManifest: 401}, "right", true},
		"403 for an anonymous token":       {refuser{scheme: "Bearer", atToken: 403}, "", true},
		"401 for an anonymous token":       {refuser{scheme: "Bearer", atToken: 401}, "", true},
		"403 for a token, good login":      {refuser{scheme: "Bearer", atToken: 403}, "right", true},
		"403 with no challenge":            {refuser{atManifest: 403}, "", true},
		"401 with a good basic login":      {refuser{scheme: "Basic", atManifest: 401}, "right", true},
		"a wrong login, 401 for its token": {refuser{scheme: "Bearer", atManifest: 401}, "wrong", false},
		"a wrong login, 403 for its token": {refuser{scheme: "Bearer", atToken: 403}, "wrong", false},
		"a wrong basic login":              {refuser{scheme: "Basic", atManifest: 401}, "wrong", false},
		"a missing basic login":            {refuser{scheme: "Basic", atManifest: 401}, "", false},
		"an expired login":                 {refuser{scheme: "Basic", atManifest: 403, message: "Your token has expired."}, "right", false},
		"a rate limit in words":            {refuser{atManifest: 403, message: "pull rate limit reached"}, "", false},
		"a rate limit in a header":         {refuser{atManifest: 403, retryAfter: "60"}, "", false},
		"429":                              {refuser{atManifest: 429}, "", false},
		"a proxy blocks the host":          {refuser{blocked: "/"}, "", false},
		"a proxy blocks the path":          {refuser{blocked: "/v2/acme"}, "", false},
		"a proxy blocks the token service": {refuser{scheme: "Bearer", blocked: "/token"}, "", false},
	} {
		server := httptest.NewServer(c.refuser)
		var login *fetch.Credentials
		if c.password != "" {
			login = &fetch.Credentials{Username: "user", Password: c.password}
		}
		ref := ocitest.Must(imageref.Parse(strings.TrimPrefix(server.URL, "http://") + "/acme/ratelimit:v1"))
		client := registry.New(fetcher, registry.Options{PlainHTTP: []string{ref.Registry}})
		if got := client.Repository(ref, login).Withheld(t.Context()); got != c.want {
			t.Errorf("%s: withheld is %v", name, got)
		}

		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, server.URL+r.URL.Path, http.StatusTemporaryRedirect)
		}))
		saved := "{}"
		if login != nil {
			saved = fmt.Sprintf(`{"auths":{%q:{"username":"user","password":%q}}}`, ref.Registry, c.password)
		}
		if err := os.WriteFile(filepath.Join(config, "config.json"), []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		ref.Registry = strings.TrimPrefix(front.URL, "http://")
		client = registry.New(fetcher, registry.Options{PlainHTTP: []string{ref.Registry}})
		if got := client.Repository(ref, nil).Withheld(t.Context()); got != c.want {
			t.Errorf("%s, behind a redirect: withheld is %v", name, got)
		}
		front.Close()
		server.Close()
	}
}
