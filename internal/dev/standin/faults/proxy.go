package faults

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"slices"
	"sync"
)

// Proxy is an HTTP proxy, for CONNECT and for plain requests, that records
// what it is asked for. It looks up no names and connects only to loopback.
// The zero value is ready to be served.
type Proxy struct {
	// Routes maps a "host:port" to the loopback address that serves it. Go never sends a request for loopback to the
	// environment's proxy, so a test of proxying needs a host name.
	Routes map[string]string

	mu      sync.Mutex
	targets []string
}

// Targets returns the host of every request and tunnel so far, refused ones included.
func (p *Proxy) Targets() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.targets)
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	p.targets = append(p.targets, r.Host)
	p.mu.Unlock()
	refuse := func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, err.Error(), http.StatusForbidden)
	}
	if r.Method != http.MethodConnect {
		forward := httputil.ReverseProxy{
			Rewrite:      func(*httputil.ProxyRequest) {},
			Transport:    &http.Transport{DialContext: p.dial, DisableKeepAlives: true, DisableCompression: true},
			ErrorHandler: refuse,
		}
		forward.ServeHTTP(w, r)
		return
	}
	server, err := p.dial(r.Context(), "tcp", r.Host)
	if err != nil {
		refuse(w, r, err)
		return
	}
	defer server.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		refuse(w, r, err)
		return
	}
	defer client.Close()
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, buffered)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

func (p *Proxy) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if routed, ok := p.Routes[address]; ok {
		address = routed
	}
	if to, err := netip.ParseAddrPort(address); err != nil || !to.Addr().IsLoopback() {
		return nil, fmt.Errorf("%s is not a loopback address", address)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}
