package registry

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/fetch"
)

// guard demands a token from its own /token. It fails the test if it is sent any other login or token.
type guard struct {
	t    *testing.T
	next http.Handler
	// password is empty if tokens are given without a login.
	name, password string
	// scope is the only one for which a token is given. The challenge names it unless terse is set.
	scope string
	terse bool

	epoch, issued atomic.Int64
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, given, isLogin := r.BasicAuth()
	if isLogin && given != g.password || !isLogin && tokenOf(r) != "" && !strings.HasPrefix(tokenOf(r), g.name) {
		g.t.Errorf("%s was sent the credentials of another host", g.name)
	}
	switch token := fmt.Sprint(g.name, g.epoch.Load()); {
	case r.URL.Path == "/token" && given == g.password && slices.Equal(r.URL.Query()["scope"], []string{g.scope}):
		g.issued.Add(1)
		fmt.Fprintf(w, `{"token":%q}`, token)
	case r.URL.Path == "/token":
		w.WriteHeader(http.StatusUnauthorized)
	case tokenOf(r) == token:
		g.next.ServeHTTP(w, r)
	default:
		scheme := map[bool]string{true: "http", false: "https"}[r.TLS == nil]
		challenge := fmt.Sprintf(`Bearer realm="%s://%s/token",service=%q`, scheme, r.Host, g.name)
		if !g.terse {
			challenge += fmt.Sprintf(",scope=%q", g.scope)
		}
		w.Header().Set("WWW-Authenticate", challenge)
		w.WriteHeader(http.StatusUnauthorized)
	}
}

// vanity redirects the repository edge to team/edge at another registry.
func vanity(to string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, to+strings.Replace(r.URL.RequestURI(), "/v2/edge/", "/v2/team/edge/", 1), http.StatusTemporaryRedirect)
	})
}

// secondRegistry holds the fixture's artifact as team/edge.
func (f *fixture) secondRegistry() (*guard, *faults.Injector) {
	backend := faults.New(newRegistry())
	must(f.push(serve(f.t, backend) + "/team/edge"))
	return &guard{t: f.t, next: backend, name: "second", scope: "repository:team/edge:pull"}, backend
}

func TestASecondRegistryGivesItsOwnToken(t *testing.T) {
	t.Parallel()
	for _, terse := range []bool{false, true} {
		f := newFixture(t)
		second, backend := f.secondRegistry()
		second.terse = terse
		ref := serve(t, vanity("http://"+serve(t, second))) + "/edge"
		backend.Add(faults.Fault{Kind: faults.Cut, Path: string(f.payload.Digest), After: 1000, Times: 1})
		check(t, f.verify(ref))
		if tags := must(f.at(ref).Tags(t.Context())); !slices.Contains(tags, "latest") {
			t.Errorf("got the tags %v", tags)
		}
		rest := must(f.at(ref).OpenFrom(t.Context(), f.payload.Descriptor, 5000))
		if got := must(io.ReadAll(rest)); !slices.Equal(got, f.payload.Data[5000:]) {
			t.Errorf("got %d other bytes", len(got))
		}
		check(t, rest.Close())
		if _, err := f.at(ref + ":absent").Resolve(t.Context()); !errors.Is(err, ErrNotFound) {
			t.Errorf("got %v for a missing tag", err)
		}

		second.epoch.Add(1)
		backend.Add(faults.Fault{Kind: faults.Cut, Path: string(f.payload.Digest), After: 1000, Times: 1})
		must(f.fetcher.Get(t.Context(), must(f.at(ref).Item(t.Context(), "layer", f.payload.Blob()))))
		if n := second.issued.Load(); n != 2 {
			t.Errorf("%d tokens, want one, and another after it expired", n)
		}
	}
}

func TestEachRegistryOfARedirectGetsOnlyItsOwnLogin(t *testing.T) {
	const ref = "first.example.com/edge"
	f := newFixture(t)
	second, _ := f.secondRegistry()
	second.password = "hunter-second"
	first := &guard{t: t, next: vanity("https://second.example.com:443"), name: "first", password: "hunter-first", scope: "repository:edge:pull"}
	hosts := http.NewServeMux()
	hosts.Handle("first.example.com/", first)
	hosts.Handle("second.example.com/", second)
	network, _ := behindProxy(t, hosts, "first.example.com", "second.example.com")
	resolve := func() error {
		_, err := f.Repository(must(imageref.Parse(ref)), &fetch.Credentials{Username: "me", Password: first.password}).Resolve(t.Context())
		return err
	}

	f.dockerConfig(loginFor("first.example.com", first.password))
	f.connect(network, Options{})
	for _, err := range []error{f.verify(ref), resolve()} {
		wantError(t, err, failure.Network, "`docker login second.example.com`")
		if statusOf(err) != http.StatusUnauthorized {
			t.Errorf("not a refusal: %v", err)
		}
	}
	f.dockerConfig(loginFor("second.example.com", second.password))
	f.connect(network, Options{})
	wantError(t, f.verify(ref), failure.Network, "`docker login first.example.com`")
	check(t, resolve())
}

func TestASignedURLBehindASecondRegistryGetsNoTokenAndIsNotShown(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	second, backend := f.secondRegistry()
	var expired atomic.Bool
	storage := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if tokenOf(r) != "" || r.URL.RawQuery != "signature=a%2Fb+"+password {
			t.Errorf("storage was asked for %s with the token %q", r.URL, tokenOf(r))
		}
		if expired.Load() {
			w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/accounts"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_, _ = w.Write(f.payload.Data)
	}))
	second.next = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, string(f.payload.Digest)) {
			http.Redirect(w, r, "http://"+storage+"/registry/v2/blobs/sha256/ab/data?signature=a%2Fb+"+password, http.StatusFound)
			return
		}
		backend.ServeHTTP(w, r)
	})
	ref := serve(t, vanity("http://"+serve(t, second))) + "/edge"
	check(t, f.verify(ref))

	expired.Store(true)
	_, cached := f.fetcher.Get(t.Context(), must(f.at(ref).Item(t.Context(), "layer", f.payload.Blob())))
	for _, err := range []error{f.verify(ref), cached} {
		if statusOf(err) != http.StatusUnauthorized || strings.Contains(err.Error(), password) || strings.Contains(err.Error(), "docker login") {
			t.Errorf("got %v", err)
		}
	}
}

func TestARedirectCannotDropTLSOrGoOnForEver(t *testing.T) {
	t.Parallel()
	for want, second := range map[string]http.Handler{
		"second.example.com without TLS": vanity("http://second.example.com"),
		"auth.example.com without TLS":   &tokenGate{realm: "http://auth.example.com/token"},
		"more than 10 redirects":         vanity("https://first.example.com"),
	} {
		f, hosts := newFixture(t), http.NewServeMux()
		hosts.Handle("first.example.com/", vanity("https://second.example.com"))
		hosts.Handle("second.example.com/", second)
		network, proxy := behindProxy(t, hosts, "first.example.com", "second.example.com", "auth.example.com")
		f.connect(network, Options{})
		wantError(t, f.verify("first.example.com/edge"), failure.Network, want)
		if slices.ContainsFunc(proxy.Targets(), func(target string) bool { return !strings.HasSuffix(target, ":443") }) {
			t.Errorf("contacted %v", proxy.Targets())
		}
	}
}

func TestAPushDoesNotLogInToASecondRegistry(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	host := serve(t, &guard{t: t, next: newRegistry(), name: "second", scope: "repository:team/edge:pull"})
	_, err := f.push(serve(t, vanity("http://"+host)) + "/edge")
	wantError(t, err, failure.Network, "push to "+host+"/team/edge directly")
}

func TestPagesOfASecondRegistryAreFollowed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	second := &guard{t: t, name: "second", scope: "repository:team/edge:pull", next: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("last") == "" {
			w.Header().Set("Link", "<"+r.URL.Path+`?last=a>; rel="next"`)
		}
		fmt.Fprintf(w, `{"schemaVersion":2,"tags":["v%s"],"manifests":[{"digest":%q}]}`, r.FormValue("last"), f.root.Digest)
	})}
	host := serve(t, second)
	repository := f.at(serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://"+host+strings.Replace(r.URL.RequestURI(), "/v2/", "/v2/team/", 1), http.StatusFound)
	})) + "/edge")
	referrers, _, err := repository.referrers(t.Context(), f.root.Digest)
	if tags := must(repository.Tags(t.Context())); err != nil || len(referrers) != 2 || !slices.Equal(tags, []string{"v", "va"}) {
		t.Errorf("got the tags %v and the referrers %v: %v", tags, referrers, err)
	}
}
