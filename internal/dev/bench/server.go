package main

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
)

// server is the internet of one workload: its files and its registry, on one port.
type server struct {
	site     upstream.Site
	registry *images.Registry
	url      string
	stop     func()

	// slowed, if set, stands in front of the rest.
	slowed         atomic.Pointer[faults.Injector]
	requests, sent atomic.Int64
}

func startServer(dir string) *server {
	s := &server{site: upstream.Site{Dir: dir}, registry: images.New()}
	running := httptest.NewUnstartedServer(s)
	running.Listener = countingListener{running.Listener, &s.sent}
	running.Start()
	s.url, s.stop = running.URL, running.Close
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	if slowed := s.slowed.Load(); slowed != nil {
		slowed.ServeHTTP(w, r)
	} else {
		s.route(w, r)
	}
}

func (s *server) route(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/v2/") {
		s.registry.ServeHTTP(w, r)
	} else {
		s.site.ServeHTTP(w, r)
	}
}

// slow applies a fault to every request, until undo is called.
func (s *server) slow(fault faults.Fault) (undo func()) {
	injector := faults.New(http.HandlerFunc(s.route))
	injector.Add(fault)
	s.slowed.Store(injector)
	return func() { s.slowed.Store(nil) }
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
