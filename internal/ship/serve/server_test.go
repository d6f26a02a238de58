package serve

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/dev/ocitest"
)

// run returns the server's address, what tells it to stop, and what waits for its end.
func run(t *testing.T, server Server, handler http.HandlerFunc) (address string, stop func(), wait func() error) {
	listener := ocitest.Must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	server.Log = &journal{}
	go func() { ended <- server.Run(ctx, listener, handler) }()
	return listener.Addr().String(), stop, func() error { return <-ended }
}

func dial(t *testing.T, address, request string) net.Conn {
	conn := ocitest.Must(net.Dial("tcp", address))
	t.Cleanup(func() { _ = conn.Close() })
	ocitest.Must(io.WriteString(conn, request))
	return conn
}

const plainRequest = "GET / HTTP/1.1\r\nHost: test\r\n\r\n"

// endless writes until it fails, and then says why.
func endless(failed chan<- error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for block := make([]byte, 32<<10); ; {
			if _, err := w.Write(block); err != nil {
				failed <- err
				return
			}
		}
	}
}

func TestAStalledClientIsDroppedAndASlowOneIsNot(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for real timeouts")
	}
	const limit = 600 * time.Millisecond
	failed := make(chan error, 1)
	address, _, _ := run(t, Server{Stall: limit}, endless(failed))
	silent, halfway, slow := dial(t, address, ""), dial(t, address, "GET / HTTP/1.1\r\n"), dial(t, address, plainRequest)

	// At this rate the kernel's buffer takes several limits to drain.
	buffer := make([]byte, 16<<10)
	for range 100 {
		time.Sleep(limit / 30)
		ocitest.Must(io.ReadFull(slow, buffer))
	}
	select {
	case err := <-failed:
		t.Fatalf("a moving download was cut: %v", err)
	default:
	}
	if err := <-failed; !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the download that then stalled ended with %v", err)
	}
	for _, conn := range []net.Conn{silent, halfway} {
		if _, err := io.ReadAll(conn); err != nil {
			t.Error(err)
		}
	}
}

func TestStoppingLetsARequestFinish(t *testing.T) {
	t.Parallel()
	began, proceed := make(chan struct{}), make(chan struct{})
	address, stop, wait := run(t, Server{Stall: time.Minute, Grace: time.Minute}, func(w http.ResponseWriter, r *http.Request) {
		close(began)
		<-proceed
		if r.Context().Err() == nil {
			_, _ = io.WriteString(w, "whole")
		}
	})
	conn := dial(t, address, plainRequest)
	<-began
	stop()
	for {
		probe, err := net.Dial("tcp", address)
		if err != nil {
			break
		}
		_ = probe.Close()
		time.Sleep(time.Millisecond)
	}
	close(proceed)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := string(ocitest.Must(io.ReadAll(response.Body))), wait(); body != "whole" || err != nil {
		t.Errorf("the client got %q, and the server ended with %v", body, err)
	}
}

func TestStoppingDoesNotWaitForEver(t *testing.T) {
	t.Parallel()
	failed := make(chan error, 1)
	address, stop, wait := run(t, Server{Stall: time.Hour, Grace: 10 * time.Millisecond}, endless(failed))
	ocitest.Must(dial(t, address, plainRequest).Read(make([]byte, 1)))
	stop()
	if err, cut := wait(), <-failed; err != nil || !errors.Is(cut, net.ErrClosed) {
		t.Errorf("the server ended with %v, and the request with %v", err, cut)
	}
}

func TestALoginIsDemanded(t *testing.T) {
	t.Parallel()
	address, _, _ := run(t, Server{Stall: time.Minute, Login: &Login{"site", "a:b"}}, func(http.ResponseWriter, *http.Request) {})
	s := served{t: t, url: "http://" + address}
	basic := func(login string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(login)) }
	s.get("/v2/", "Authorization", basic("site:a:b"))
	for _, header := range []string{"", basic("site:"), basic("site:a"), basic("other:a:b"), "Bearer a:b"} {
		a := s.do(http.MethodGet, "/charts/index.yaml", "Authorization", header)
		s.wantRefusal(a, http.StatusUnauthorized, "UNAUTHORIZED")
		if a.header.Get("WWW-Authenticate") != `Basic realm="bundler"` {
			t.Errorf("the challenge is %q", a.header.Get("WWW-Authenticate"))
		}
	}
}
