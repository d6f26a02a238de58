package fetch

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/standin/faults"
)

// exchange uses the transport as a registry client would.
func exchange(ctx context.Context, f *Fetcher, address string, body io.Reader) error {
	resp, err := (&http.Client{Transport: f.Transport()}).Do(must(http.NewRequestWithContext(ctx, http.MethodPut, address, body)))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return CheckResponse(resp)
}

func startTLS(t *testing.T, h http.Handler) (server *httptest.Server, caFile string) {
	server = httptest.NewUnstartedServer(h)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	caFile = filepath.Join(t.TempDir(), "ca.pem")
	text := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	save(t, caFile, []byte(byteOrderMark+"# the first of two files\n"+byteOrderMark+strings.ReplaceAll(text, "\n", "\r\n")))
	return server, caFile
}

func TestAPrivateAuthorityBehindAProxy(t *testing.T) {
	t.Parallel()
	server, caFile := startTLS(t, serve(payload))
	proxy := &faults.Proxy{Routes: map[string]string{"example.com:443": server.Listener.Addr().String()}}
	front := httptest.NewServer(proxy)
	defer front.Close()
	through := http.ProxyURL(must(url.Parse(withLogin(front.URL, "u:secret"))))
	it := Item{URL: "https://example.com/file"} // the name in httptest's certificate

	_, err := newFetcher(t, t.TempDir(), Options{Proxy: through}).Get(t.Context(), it)
	wantError(t, err, failure.Network, "certificate", "--ca-file")
	f := newFetcher(t, t.TempDir(), Options{Proxy: through, CAFiles: []string{caFile}})
	fetched(t, f, it, payload)
	check(t, exchange(t.Context(), must(New(nil, Options{Proxy: through, CAFiles: []string{caFile}})), it.URL, strings.NewReader("push")))
	_, err = f.Get(t.Context(), Item{URL: "https://blocked.test/file"})
	wantError(t, err, failure.Network, "the proxy", "403")

	if got := proxy.Targets(); !slices.Equal(got, []string{"example.com:443", "example.com:443", "example.com:443", "blocked.test:443"}) {
		t.Errorf("the proxy was asked for %v", got)
	}
}

func TestABadCAFileIsFatal(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "ca.pem")
	_, err := New(nil, Options{CAFiles: []string{file}})
	wantError(t, err, failure.Input, file)
	save(t, file, loginPage)
	_, err = New(nil, Options{CAFiles: []string{file}})
	wantError(t, err, failure.Input, file, "no PEM certificate")
}

func TestOnlyAPinnedFileMayBeRedirectedOutOfTLS(t *testing.T) {
	t.Parallel()
	plain := start(t, serve(payload))
	server, caFile := startTLS(t, http.RedirectHandler(plain.URL, http.StatusFound))
	f := newFetcher(t, t.TempDir(), Options{CAFiles: []string{caFile}})
	_, err := f.Get(t.Context(), Item{URL: server.URL})
	wantError(t, err, failure.Network, "unencrypted")
	_, err = f.Get(t.Context(), Item{URL: strings.Replace(plain.URL, "http", "https", 1)})
	wantError(t, err, failure.Network, "plain http")
	fetched(t, f, Item{URL: server.URL, Digest: plain.item().Digest}, payload)
}

func TestRetryServesOtherClients(t *testing.T) {
	t.Parallel()
	up := start(t, serve(nil), faults.Fault{Kind: faults.Status, Code: 503, Times: 2})
	f := newFetcher(t, t.TempDir(), Options{})
	push := func(body func() io.Reader) (attempts int, err error) {
		err = f.Retry(t.Context(), "push", func(ctx context.Context) error {
			attempts++
			return exchange(ctx, f, up.URL+"/upload?state=secret", body())
		})
		return attempts, err
	}
	if attempts, err := push(func() io.Reader { return strings.NewReader("layer") }); attempts != 3 || err != nil {
		t.Errorf("%d attempts: %v", attempts, err)
	}

	// A failure at our end is not the network's.
	badDisk := errors.New("bad disk")
	attempts, err := push(func() io.Reader { return iotest.ErrReader(badDisk) })
	wantError(t, err, badDisk, up.URL+"/upload")
	if attempts != 1 || errors.Is(err, failure.Network) {
		t.Errorf("%d attempts: %v", attempts, err)
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestAStalledUploadTimesOut(t *testing.T) {
	up := start(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }))
	f := must(New(nil, Options{IdleTimeout: 100 * time.Millisecond}))
	wantError(t, exchange(t.Context(), f, up.URL, zeros{}), failure.Network, "silent")
}

type pause time.Duration

func (d pause) Read([]byte) (int, error) {
	time.Sleep(time.Duration(d))
	return 0, io.EOF
}

func TestSlownessAtOurEndIsNoStall(t *testing.T) {
	if testing.Short() {
		t.Skip("waits longer than the idle timeout")
	}
	const idle = 400 * time.Millisecond
	up := start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = w.Write(payload)
	}))
	slow := io.MultiReader(bytes.NewReader(payload), pause(idle*3/2))
	req := must(http.NewRequestWithContext(t.Context(), http.MethodPut, up.URL, slow))
	resp, err := must(New(nil, Options{IdleTimeout: idle})).Transport().RoundTrip(req)
	check(t, err)
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, io.MultiReader(io.LimitReader(resp.Body, 1), pause(idle*3/2), resp.Body))
	check(t, err)
}
