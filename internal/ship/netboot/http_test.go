package netboot

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/flash"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// fetch makes a request in memory. part is its Range header, or "".
func (r *rig) fetch(method, url, part string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, url, nil), httptest.NewRecorder()
	request.Header.Set("Range", part)
	r.ServeHTTP(response, request)
	return response
}

// silentLink is a DHCP socket at which no packet arrives.
type silentLink struct {
	net.PacketConn
	closed chan struct{}
}

func (l silentLink) Close() error { close(l.closed); return nil }

func (l silentLink) ReadFrom([]byte) (int, net.Addr, error) {
	<-l.closed
	return 0, nil, net.ErrClosed
}

// run serves HTTP on loopback, and returns a channel for the result of Run.
func (r *rig) run() <-chan error {
	listener, ended := ocitest.Must(net.Listen("tcp4", "127.0.0.1:0")), make(chan error, 1)
	r.web = listener.Addr().(*net.TCPAddr)
	go func() { ended <- r.Run(r.t.Context(), Sockets{silentLink{closed: make(chan struct{})}, listener}) }()
	return ended
}

func checksumAt(url string) (uint32, error) {
	response, err := http.Get(url)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, response.Body)
	return sum.Sum32(), err
}

func TestOnlyAnOfferedURLIsServed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	url := r.ask(s1)
	if got := r.fetch(http.MethodHead, url, ""); got.Code != http.StatusOK || got.Header().Get("Content-Type") != isoType || got.Header().Get("Content-Length") != fmt.Sprint(r.Image.Size) {
		t.Errorf("%d %v", got.Code, got.Header())
	}
	refused := func(method, url string) {
		t.Helper()
		if got := r.fetch(method, url, ""); got.Code != http.StatusNotFound {
			t.Errorf("%s %s gave %d", method, url, got.Code)
		}
	}
	for _, wrong := range []string{"http://192.0.2.5:8067", "/", "/installer.iso", url + "/", strings.ToLower(url), strings.TrimSuffix(url, "installer.iso")} {
		refused(http.MethodGet, wrong)
	}
	refused(http.MethodPut, url)
	r.now = r.now.Add(offerLife)
	refused(http.MethodGet, url)
	if r.ask(s1) == url {
		t.Error("an offer that has expired is made again")
	}
	refused(http.MethodGet, url)
}

func TestAMachineThatHasAllOfTheImageGetsNoSecondOffer(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	url, want := r.ask(s1), ocitest.Must(os.ReadFile(r.path))
	const cut = 36<<20 + 77
	r.fetch(http.MethodGet, url, "bytes=-100")
	r.fetch(http.MethodGet, url, "bytes=999999999-")
	first := r.fetch(http.MethodGet, url, fmt.Sprint("bytes=0-", cut-1))
	if got := r.Statuses()[0]; got.State != Downloading || got.Bytes != cut {
		t.Errorf("%+v", got)
	}
	rest := r.fetch(http.MethodGet, url, fmt.Sprint("bytes=", cut, "-"))
	if !bytes.Equal(append(first.Body.Bytes(), rest.Body.Bytes()...), want) {
		t.Error("a resumed download is not the image")
	}
	r.expectSaid("has downloaded the installer, and its console shows the rest (1 of 2 machines)")
	if r.ask(s1) != "" || r.ask(a1) == "" {
		t.Error("the offers do not end for that machine alone")
	}
	r.expectSaid("gets no second offer")
	// The end of the image may have been lost on its way.
	if got := r.fetch(http.MethodGet, url, "bytes=-100"); got.Code != http.StatusPartialContent {
		t.Errorf("the end gave %d", got.Code)
	}
}

type brokenWriter struct{ http.ResponseWriter }

func (brokenWriter) Write([]byte) (int, error) { return 0, errors.New("reset") }

func TestWhatWasNotSentDoesNotCount(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.ServeHTTP(brokenWriter{httptest.NewRecorder()}, httptest.NewRequest(http.MethodGet, r.ask(s1), nil))
	r.expectSaid("the download has stopped: reset")
	if got := r.Statuses()[0]; got.Bytes != 0 || r.ask(s1) == "" {
		t.Errorf("%+v", got)
	}
}

func TestEachMachineGetsItsOwnName(t *testing.T) {
	t.Parallel()
	const unnamed = "52:54:00:00:00:77"
	r := newRig(t, other+"=A2", unnamed)
	r.Machines[0].Join = true
	r.Server = ocitest.Must(New(r.Options))
	for mac, want := range map[string]bootspec.Personal{other: {Node: "a2"}, unnamed: {}, s1: {Join: true}, a1: {}} {
		want.Version = bootspec.Version
		data := r.fetch(http.MethodGet, r.ask(mac), "").Body.Bytes()
		esp := ocitest.Must(flash.ReadInstaller(bytes.NewReader(data), int64(len(data)))).ESP()
		got := ocitest.Must(bootspec.DecodePersonal(ocitest.Must(ocitest.Must(fat.Open(esp, bootspec.PersonalFile)).Bytes(bootspec.PersonalSize))))
		if got != want {
			t.Errorf("%s gets %+v", mac, got)
		}
	}
}

func TestARackDownloadsAtOnce(t *testing.T) {
	t.Parallel()
	var macs []string
	for i := range 22 {
		macs = append(macs, fmt.Sprintf("52:54:00:00:01:%02x", i))
	}
	r := newRig(t, macs...)
	r.UntilDone = true
	ended, want := r.run(), crc32.ChecksumIEEE(ocitest.Must(os.ReadFile(r.path)))
	var group errgroup.Group
	for _, m := range r.Machines {
		group.Go(func() error {
			got, err := checksumAt(r.ask(m.MAC))
			if got != want {
				t.Errorf("%s did not get the image", m)
			}
			return err
		})
	}
	if err := errors.Join(group.Wait(), <-ended); err != nil {
		t.Fatal(err)
	}
	r.expectSaid("(24 of 24 machines)")
}

func TestAnImageThatChangesIsNotServed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ended, file := r.run(), ocitest.Must(os.OpenFile(r.path, os.O_WRONLY, 0))
	defer file.Close()
	ocitest.Must(file.WriteAt([]byte("changed"), 36<<20))
	if _, err := checksumAt(r.ask(s1)); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("the download gave %v", err)
	}
	expect.Error(t, <-ended, failure.Verification, "has changed near byte")
	if got := r.Statuses()[0]; got.Bytes != 36<<20 {
		t.Errorf("%+v", got)
	}
}
