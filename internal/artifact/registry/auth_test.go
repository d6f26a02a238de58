package registry

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/fetch"
)

const password = "hunter2"

func loginFor(host, password string) string {
	return fmt.Sprintf(`{"auths":{%q:{"username":"me","password":%q}}}`, host, password)
}

// tokenGate puts a token service at /token, and demands its tokens for the rest.
type tokenGate struct {
	next  http.Handler
	realm string
	// epoch is raised to expire every token.
	epoch, issued atomic.Int64
}

func (g *tokenGate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	token := fmt.Sprintf("t%d repository:edge:pull", g.epoch.Load())
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		token += ",push"
	}
	_, given, _ := r.BasicAuth()
	switch {
	case r.URL.Path == "/token" && (given == password || r.PostFormValue("refresh_token") == password):
		g.issued.Add(1)
		fmt.Fprintf(w, `{"access_token":"t%d %s"}`, g.epoch.Load(), r.FormValue("scope"))
	case r.URL.Path == "/token":
		http.Error(w, fmt.Sprintf(`{"errors":[{"code":"DENIED","message":"%s is wrong: %s"}]}`, given, r.Header.Get("Authorization")), http.StatusUnauthorized)
	case strings.HasPrefix(r.Header.Get("Authorization"), "Bearer "+token):
		g.next.ServeHTTP(w, r)
	default:
		w.Header().Add("WWW-Authenticate", `Bearer realm="`+g.realm+`",service="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	}
}

// behindProxy plays each of hosts, under example.com, with handler: on port 443 with a private CA, and on port 80.
func behindProxy(t *testing.T, handler http.Handler, hosts ...string) (fetch.Options, *faults.Proxy) {
	secure := httptest.NewUnstartedServer(handler)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	t.Cleanup(secure.Close)
	ca := filepath.Join(t.TempDir(), "ca.pem")
	check(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600))
	proxy := &faults.Proxy{Routes: map[string]string{}}
	for _, host := range hosts {
		proxy.Routes[host+":443"], proxy.Routes[host+":80"] = secure.Listener.Addr().String(), serve(t, handler)
	}
	return fetch.Options{CAFiles: []string{ca}, Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: serve(t, proxy)})}, proxy
}

func TestTokensAndPushesGoThroughTheProxyWithAPrivateCA(t *testing.T) {
	const ref = "registry.example.com/edge"
	f, gate := newFixture(t), &tokenGate{next: newRegistry(), realm: "https://auth.example.com/token"}
	network, proxy := behindProxy(t, gate, "registry.example.com", "auth.example.com")
	f.dockerConfig(loginFor("registry.example.com", password))
	f.connect(network, Options{})
	must(f.push(ref))
	check(t, f.verify(ref))
	if n := gate.issued.Load(); n != 2 || !slices.Contains(proxy.Targets(), "auth.example.com:443") {
		t.Errorf("%d tokens, want one to pull and one to push; proxied %v", n, proxy.Targets())
	}
	gate.epoch.Add(1)
	must(f.fetcher.Get(t.Context(), must(f.at(ref).Item(t.Context(), "layer", f.payload.Blob()))))

	network.CAFiles = nil
	f.connect(network, Options{})
	wantError(t, f.verify(ref), failure.Network, "--ca-file")
}

func TestEveryKindOfDockerCredentialWorks(t *testing.T) {
	f, gate := newFixture(t), &tokenGate{next: newRegistry()}
	host := serve(t, gate)
	gate.realm = "http://" + host + "/token"
	bin := t.TempDir()
	check(t, os.WriteFile(filepath.Join(bin, "docker-credential-test"), []byte("#!/bin/sh\nread -r _\necho '{\"Username\":\"me\",\"Secret\":\""+password+"\"}'\n"), 0o755))
	t.Setenv("PATH", bin)
	for _, config := range []string{
		loginFor(host, password),
		fmt.Sprintf(`{"auths":{%q:{"identitytoken":%q}}}`, host, password),
		fmt.Sprintf(`{"credHelpers":{%q:"test"}}`, host),
	} {
		f.dockerConfig(config)
		f.connect(fetch.Options{}, Options{})
		if _, err := f.push(host + "/edge"); err != nil {
			t.Errorf("%s: %v", config, err)
		}
	}
	for config, want := range map[string]string{
		"{}":                        "docker login " + host,
		loginFor(host, "hunter3"):   "credentials for " + host,
		`{"credsStore":"absent"}`:   "docker-credential-absent",
		loginFor("other", password): "docker login " + host,
	} {
		f.dockerConfig(config)
		f.connect(fetch.Options{}, Options{})
		err := f.verify(host + "/edge")
		wantError(t, err, failure.Network, want)
		if text := fmt.Sprint(err); strings.Contains(text, "hunter") || strings.Contains(text, "bWU6") {
			t.Errorf("a secret is in %q", text)
		}
	}
}

func TestAMissingTokenServiceIsNotMissingContent(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	host := serve(t, &tokenGate{realm: "http://" + serve(t, http.NotFoundHandler()) + "/token"})
	if err := f.verify(host + "/edge"); !errors.Is(err, failure.Network) || errors.Is(err, ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestCredentialsStayWithTheirHost(t *testing.T) {
	f, backend := newFixture(t), newRegistry()
	storage := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("storage was sent credentials for %s", r.URL)
		}
		backend.ServeHTTP(w, r)
	}))
	host := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.Redirect(w, r, "http://"+storage+r.URL.RequestURI(), http.StatusTemporaryRedirect)
	}))
	login := &fetch.Credentials{Username: "me", Password: password}
	must(f.push(storage + "/edge"))
	repository := f.Repository(must(imageref.Parse(host+"/edge")), login)
	must(repository.Resolve(t.Context()))
	must(f.fetcher.Get(t.Context(), must(repository.Item(t.Context(), "layer", f.payload.Blob()))))

	origin := serve(t, http.NotFoundHandler())
	mirrored := Options{Mirrors: parseMirrors(origin + "=" + host)}
	f.dockerConfig(loginFor(origin, password))
	f.connect(fetch.Options{}, mirrored)
	_, err := f.Repository(must(imageref.Parse(origin+"/edge")), login).Resolve(t.Context())
	wantError(t, err, failure.Network, "401")
	f.dockerConfig(loginFor(host, password))
	f.connect(fetch.Options{}, mirrored)
	check(t, f.verify(origin+"/edge"))
	must(f.push(host + "/redirected"))
}

func TestPlainHTTPMustBeAskedFor(t *testing.T) {
	t.Parallel()
	f, backend := newFixture(t), faults.New(newRegistry())
	network, proxy := behindProxy(t, backend, "site.example.com")
	proxy.Routes["site.example.com:443"] = proxy.Routes["site.example.com:80"]
	f.connect(network, Options{})
	_, err := f.push("site.example.com/edge")
	wantError(t, err, failure.Network, "plain http")
	if n := backend.Requests(""); n != 0 {
		t.Errorf("%d requests went in the clear", n)
	}
	f.connect(network, Options{PlainHTTP: []string{"site.example.com"}})
	must(f.push("site.example.com/edge"))

	network, _ = behindProxy(t, &tokenGate{realm: "http://auth.example.com/token"}, "site.example.com", "auth.example.com")
	f.connect(network, Options{})
	wantError(t, f.verify("site.example.com/edge"), failure.Network, "without TLS")
}

func TestLoopbackMaySpeakTLS(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	network, proxy := behindProxy(t, newRegistry(), "site.example.com")
	f.connect(fetch.Options{CAFiles: network.CAFiles}, Options{})
	ref := proxy.Routes["site.example.com:443"] + "/edge"
	must(f.push(ref))
	check(t, f.verify(ref))
}

func TestAMirrorCannotSendUsToTheOrigin(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	network, proxy := behindProxy(t, http.RedirectHandler("https://origin.example.com/v2/?secret="+password, http.StatusFound), "mirror.example.com", "origin.example.com")
	f.connect(network, Options{Mirrors: parseMirrors("*=mirror.example.com")})
	wantError(t, f.verify("origin.example.com/edge"), failure.Network, "refers back")
	if targets := proxy.Targets(); !slices.Equal(targets, []string{"mirror.example.com:443"}) {
		t.Errorf("contacted %v", targets)
	}
}

func TestATokenMayExpireInTheMiddleOfAnUpload(t *testing.T) {
	f, server := newFixture(t), &uploads{requests: map[string]int{}}
	gate := &tokenGate{next: server}
	server.answer = func(r *http.Request, nth int) int {
		if r.Method == http.MethodPatch && nth == 1 {
			gate.epoch.Add(1)
		}
		return 0
	}
	host := serve(t, gate)
	gate.realm = "http://" + host + "/token"
	f.dockerConfig(loginFor(host, password))
	blob := oci.NewContent("", make([]byte, firstChunk+minChunk))
	check(t, f.at(host+"/edge").putContent(t.Context(), blob))
	if !server.has(blob.Descriptor) || server.count("POST") != 1 || gate.issued.Load() != 2 {
		t.Errorf("%d tokens, and the requests %v", gate.issued.Load(), server.requests)
	}
}

func TestLoginsThatTheLibraryAloneWouldRefuse(t *testing.T) {
	for name, c := range map[string]struct {
		realm, firstChallenge string
		plain                 []string
	}{
		"a TLS proxy in front of a registry that says http": {realm: "http://site.example.com/token"},
		"a token service that may use plain HTTP":           {realm: "http://auth.example.com/token", plain: []string{"auth.example.com"}},
		"another challenge before Bearer":                   {realm: "https://auth.example.com/token", firstChallenge: "Negotiate"},
	} {
		t.Run(name, func(t *testing.T) {
			f, gate := newFixture(t), &tokenGate{next: newRegistry(), realm: c.realm}
			network, _ := behindProxy(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.TLS == nil && !slices.Contains(c.plain, r.Host) {
					t.Errorf("%s was reached without TLS", r.Host)
				}
				w.Header().Set("WWW-Authenticate", c.firstChallenge)
				gate.ServeHTTP(w, r)
			}), "site.example.com", "auth.example.com")
			f.dockerConfig(loginFor("site.example.com", password))
			f.connect(network, Options{PlainHTTP: c.plain})
			must(f.push("Site.Example.com/edge"))
		})
	}
}

func TestALoopbackRegistryWithTLSTakesALogin(t *testing.T) {
	f, gate := newFixture(t), &tokenGate{next: newRegistry()}
	network, proxy := behindProxy(t, gate, "site.example.com")
	host := proxy.Routes["site.example.com:443"]
	gate.realm = "https://" + host + "/token"
	f.dockerConfig(loginFor(host, password))
	f.connect(fetch.Options{CAFiles: network.CAFiles}, Options{})
	must(f.push(host + "/edge"))
}

func TestABrokenTokenServiceIsANetworkFailure(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	empty := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for _, realm := range []string{"", "ftp://" + empty, "http://" + empty + "/token?key=" + password} {
		err := f.verify(serve(t, &tokenGate{realm: realm}) + "/edge")
		wantError(t, err, failure.Network, "token")
		if strings.Contains(err.Error(), password) {
			t.Errorf("a secret is in %q", err)
		}
	}
}

func TestACancelledRequestDoesNotFailOneThatSharesItsToken(t *testing.T) {
	f, gate := newFixture(t), &tokenGate{next: newRegistry()}
	var stalled atomic.Bool
	asked := make(chan struct{})
	host := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" && !stalled.Swap(true) {
			close(asked)
			<-r.Context().Done()
			return
		}
		gate.ServeHTTP(w, r)
	}))
	gate.realm = "http://" + host + "/token"
	f.dockerConfig(loginFor(host, password))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() { _, _ = f.at(host + "/edge").Resolve(ctx) }()
	<-asked
	time.AfterFunc(50*time.Millisecond, cancel)
	if err := f.verify(host + "/edge"); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v, want the registry's own answer", err)
	}
}

func TestALoginThatNeedsNoTokenServiceIsSentAsItIs(t *testing.T) {
	for name, c := range map[string]struct{ login, challenge, want string }{
		"no password":            {`"auth":"a2V5Og=="`, `Basic realm="r"`, "Basic a2V5Og=="},
		"a realm that is no URL": {`"registrytoken":"abc"`, `Bearer realm="registry"`, "Bearer abc"},
	} {
		f, next := newFixture(t), newRegistry()
		host := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") == c.want {
				next.ServeHTTP(w, r)
				return
			}
			w.Header().Set("WWW-Authenticate", c.challenge)
			w.WriteHeader(http.StatusUnauthorized)
		}))
		f.dockerConfig(fmt.Sprintf(`{"auths":{%q:{%s}}}`, host, c.login))
		f.connect(fetch.Options{}, Options{})
		if _, err := f.push(host + "/edge"); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
