package fetch

import (
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/standin/faults"
)

// only serves next to a request with this login, and with none if login is empty.
func only(login string, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); strings.Trim(user+":"+password, ":") != login {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func withLogin(address, login string) string {
	return strings.Replace(address, "://", "://"+login+"@", 1)
}

func TestCredentialsStayWithTheirOrigin(t *testing.T) {
	t.Parallel()
	storage := start(t, only("", serve(payload)))
	front := func(login string) upstream {
		mux := http.NewServeMux()
		mux.Handle("/", http.RedirectHandler("/moved", http.StatusFound))
		mux.Handle("/moved", http.RedirectHandler(storage.URL+"/signed?sig=secret", http.StatusTemporaryRedirect))
		return start(t, only(login, mux))
	}
	origin, mirror, open := front("item:secret"), front("mirror:se/cret"), front("")
	it := origin.item()
	it.Auth = &Credentials{"item", "secret"}
	fetched(t, newFetcher(t, t.TempDir(), Options{}), it, payload)
	fetched(t, newFetcher(t, t.TempDir(), Options{}), Item{URL: withLogin(it.URL, "item:secret")}, payload)

	origin.Reset()
	it.URL = withLogin(it.URL, "item:secret")
	for _, to := range []string{withLogin(mirror.URL, "mirror:se%2Fcret"), open.URL} {
		fetched(t, newFetcher(t, t.TempDir(), Options{Mirrors: []Mirror{{"*", to}}}), it, payload)
	}
	if origin.Requests("") != 0 {
		t.Error("the mirrored host was contacted")
	}
}

func TestAMirroredHostIsNotReachedByRedirect(t *testing.T) {
	t.Parallel()
	origin, mirror := start(t, serve(payload)), start(t, serve(payload))
	pointer := start(t, http.RedirectHandler(origin.item().URL, http.StatusFound))
	fetched(t, newFetcher(t, t.TempDir(), Options{Mirrors: []Mirror{{origin.URL, mirror.URL}}}), pointer.item(), payload)
	_, err := newFetcher(t, t.TempDir(), Options{Mirrors: []Mirror{{origin.URL, pointer.URL}}}).Get(t.Context(), origin.item())
	wantError(t, err, failure.Network, "redirects back")
	if origin.Requests("") != 0 {
		t.Error("the mirrored host was contacted")
	}
}

func TestBadRedirectsAreRefused(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "local")
	save(t, file, payload)
	for location, want := range map[string]string{"/again?secret": "more than 10", "file://" + file: "not an http", "/%zz?secret": "not an http"} {
		up := start(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", location)
			w.WriteHeader(http.StatusFound)
		}))
		_, err := newFetcher(t, t.TempDir(), Options{}).Get(t.Context(), up.item())
		wantError(t, err, failure.Network, want)
	}
}

func TestNoMessageShowsCredentialsOrAQuery(t *testing.T) {
	t.Parallel()
	storage := start(t, serve(payload), faults.Fault{Kind: faults.Status, Code: 503})
	mirror := start(t, http.RedirectHandler(withLogin(storage.URL, "u:secret")+"/signed?sig=secret", http.StatusFound))
	progress := &recorder{}
	f := newFetcher(t, t.TempDir(), Options{Progress: progress, Mirrors: []Mirror{{"*", withLogin(mirror.URL, "u:secret")}}})
	_, err := f.Get(t.Context(), Item{URL: "https://u:secret@files.test/a.tgz?token=secret"})
	for _, err := range append(progress.causes, err) {
		wantError(t, err, failure.Network, storage.URL+"/signed")
	}
	if progress.starts[0] != "a.tgz" {
		t.Errorf("shown as %q", progress.starts[0])
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestAnItemsOwnTransportBypassesMirrors(t *testing.T) {
	t.Parallel()
	up := start(t, only("token:secret", serve(payload)), faults.Fault{Kind: faults.Cut, After: quarter})
	f := newFetcher(t, t.TempDir(), Options{Mirrors: []Mirror{{"*", "file://" + t.TempDir()}}})
	it := up.item()
	var calls atomic.Int32
	it.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		calls.Add(1)
		r = r.Clone(r.Context())
		r.SetBasicAuth("token", "secret")
		return f.Transport().RoundTrip(r)
	})
	fetched(t, f, it, payload)
	if calls.Load() != 4 {
		t.Errorf("%d requests", calls.Load())
	}
}

func TestNetrcGoesByExactHost(t *testing.T) {
	known, other := start(t, only("me:secret", serve(payload))), start(t, only("", serve(payload)))
	proxy := start(t, &faults.Proxy{Routes: map[string]string{
		"files.test:80": known.Listener.Addr().String(), "cdn.files.test:80": other.Listener.Addr().String(),
	}})
	netrc := filepath.Join(t.TempDir(), "netrc")
	t.Setenv("NETRC", netrc)
	_, err := New(nil, Options{})
	wantError(t, err, failure.Input, "NETRC")

	save(t, netrc, []byte("machine files.test login me password secret\ndefault login all password secret\n"))
	f := newFetcher(t, t.TempDir(), Options{Proxy: http.ProxyURL(must(url.Parse(proxy.URL)))})
	fetched(t, f, Item{URL: "http://files.test/a"}, payload)
	fetched(t, f, Item{URL: "http://cdn.files.test/a"}, payload)
}

const sampleNetrc = byteOrderMark + "machine A.test\r\n\tlogin a # comment\r\n\tpassword #1\r\n" +
	"# machine commented login x\nmacdef init\nmachine macro login x\n\n" +
	`machine b.test:8443 account x password "two \"words\"" login default` + "\n" +
	"machine a.test login second\ndefault login all password all"

func TestNetrcAsPeopleWriteIt(t *testing.T) {
	want := map[string]Credentials{"a.test": {"a", "#1"}, "b.test:8443": {"default", `two "words"`}}
	netrc := t.TempDir() + "/netrc"
	save(t, netrc, []byte(sampleNetrc))
	t.Setenv("NETRC", netrc)
	if got := must(loadNetrc()); !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func FuzzParseNetrc(f *testing.F) {
	f.Add(sampleNetrc)
	f.Fuzz(func(t *testing.T, text string) {
		if logins := parseNetrc(text); len(logins) > 0 && !strings.Contains(strings.ReplaceAll(text, `\`, ""), "machine") {
			t.Errorf("%q names no machine, yet gives %v", text, logins)
		}
	})
}
