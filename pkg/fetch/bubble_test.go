package fetch

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/bundler/bundler/internal/dev/standin/faults"
)

// bubble is a network in memory. Its servers' delays pass on the simulated clock of testing/synctest.
type bubble struct {
	*testing.T
	listeners map[string]*pipeListener
}

func inBubble(t *testing.T, test func(bubble)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(bubble{t, map[string]*pipeListener{}}) })
}

func (b bubble) start(h http.Handler, with ...faults.Fault) upstream {
	l := &pipeListener{port: len(b.listeners) + 1, conns: make(chan net.Conn), closed: make(chan struct{})}
	b.listeners[l.Addr().String()] = l
	in := faults.New(h)
	in.Add(with...)
	server := &httptest.Server{Listener: l, Config: &http.Server{Handler: in}}
	server.Start()
	b.Cleanup(server.Close)
	return upstream{in, server}
}

func (b bubble) fetcher(o Options) *Fetcher {
	o.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	f := newFetcher(b.T, b.TempDir(), o)
	f.transport.base.DialContext = func(_ context.Context, _, address string) (net.Conn, error) {
		near, far := net.Pipe()
		select {
		case b.listeners[address].conns <- far:
			return near, nil
		case <-b.listeners[address].closed:
			return nil, net.ErrClosed
		}
	}
	b.Cleanup(func() {
		wantFreeLanes(b.T, f)
		f.transport.base.CloseIdleConnections()
	})
	return f
}

type pipeListener struct {
	port   int
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: l.port} }
