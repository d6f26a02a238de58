package main

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
)

// A link is a way to reach a workload's server. Each has a port of its own.
type link int

const (
	// direct sends files as cheaply as the kernel can.
	direct link = iota
	// costly copies a whole file in memory for each request, whatever range was asked for, and one file at a time.
	costly
	// strained is costly, and sends strainedRate bytes a second on each connection. A download then tries
	// parallel ranges however fast the machine is.
	strained
	// capped waits cappedDelay before each answer, and sends cappedRate bytes a second on each connection.
	capped
	links
)

const (
	strainedRate = 32 * mib
	cappedRate   = 8 * mib
	cappedDelay  = 50 * time.Millisecond
)

func (l link) String() string { return [links]string{"direct", "costly", "strained", "capped"}[l] }

// server is the internet of one workload: its files and its registry.
type server struct {
	site upstream.Site
	// registry has the manifests and configs. Layers are files of the site, below layersAt.
	registry *images.Registry
	ports    [links]*httptest.Server

	// transferred counts what the server sends, and what a push sends to docker-registry.
	requests, transferred atomic.Int64
}

const layersAt = "/layers/"

func startServer(dir string) *server {
	s := &server{site: upstream.Site{Dir: dir}, registry: images.New()}
	handlers := [links]http.HandlerFunc{
		direct:   s.send,
		costly:   s.copying(s.send),
		strained: s.copying(throttled(s.send, strainedRate, 0)),
		capped:   throttled(s.send, cappedRate, cappedDelay),
	}
	for l, handler := range handlers {
		s.ports[l] = httptest.NewUnstartedServer(handler)
		s.ports[l].Listener = countingListener{s.ports[l].Listener, &s.transferred}
		s.ports[l].Start()
	}
	return s
}

func (s *server) url(l link) string { return s.ports[l].URL }

func (s *server) stop() {
	for _, port := range s.ports {
		port.Close()
	}
}

func (s *server) send(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	if !strings.HasPrefix(r.URL.Path, "/v2/") {
		s.site.ServeHTTP(w, r)
		return
	}
	layer, err := os.Open(s.fileOf(r))
	if err != nil {
		s.registry.ServeHTTP(w, r)
		return
	}
	defer layer.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Docker-Content-Digest", path.Base(r.URL.Path))
	http.ServeContent(w, r, "", time.Time{}, layer)
}

func (s *server) copying(next http.HandlerFunc) http.HandlerFunc {
	var turn sync.Mutex
	return func(w http.ResponseWriter, r *http.Request) {
		turn.Lock()
		// Only the cost matters, and an answer that comes from no file has none.
		_, _ = os.ReadFile(s.fileOf(r))
		turn.Unlock()
		next(w, r)
	}
}

func throttled(next http.HandlerFunc, rate int64, delay time.Duration) http.HandlerFunc {
	slow := faults.New(next)
	slow.Add(faults.Fault{Kind: faults.Throttle, Rate: rate, Delay: delay})
	return slow.ServeHTTP
}

// fileOf returns the file that would answer a request for a layer, or for a release's asset after its redirect.
func (s *server) fileOf(r *http.Request) string {
	if _, digest, isBlob := strings.Cut(r.URL.Path, "/blobs/"); isBlob {
		return filepath.Join(s.site.Dir, layersAt, path.Base(digest))
	}
	if before, asset, found := strings.Cut(r.URL.Path, "/github.com/"); found && before != "" {
		return s.site.Path("https://github.com/" + asset)
	}
	return ""
}

type countingListener struct {
	net.Listener
	sent *atomic.Int64
}

func (l countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return countingConn{conn, l.sent}, err
}

type countingConn struct {
	net.Conn
	sent *atomic.Int64
}

func (c countingConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.sent.Add(int64(n))
	return n, err
}

// ReadFrom keeps sendfile in use. A costlier server would hide the differences between its clients.
func (c countingConn) ReadFrom(r io.Reader) (int64, error) {
	n, err := io.Copy(c.Conn, r)
	c.sent.Add(n)
	return n, err
}
