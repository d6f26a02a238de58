package host

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/standin/etcddb"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestOnlyAServerThatShakesHandsAnswers(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	// A load balancer with no server behind it takes the connection, and closes it.
	balancer, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	go func() {
		for connection, err := balancer.Accept(); err == nil; connection, err = balancer.Accept() {
			_ = connection.Close()
		}
	}()
	h, empty := &Host{Greet: Greet}, "https://"+balancer.Addr().String()
	if got := h.Ask(t.Context(), []string{empty, server.URL}); got.Server != server.URL {
		t.Errorf("got %+v", got)
	}
	if got := h.Ask(t.Context(), []string{empty}); got != (Answer{Unsure: true}) {
		t.Errorf("got %+v", got)
	}
	must(t, balancer.Close())
	if got := h.Ask(t.Context(), []string{empty}); got != (Answer{}) {
		t.Errorf("got %+v", got)
	}

	f := newFixture(t, true, files{"saved": "state"})
	f.Greet = Greet
	says(t, f.RestoreSnapshot(t.Context(), Restore{Install: rke2.RPM, Snapshot: "/saved", Others: []string{server.URL}}), "would split the cluster")
	f.ran(stopAll, "ROOT/usr/bin/rke2-killall.sh")
}

func TestAStoppedEtcdNamesTheServersThatNoListHas(t *testing.T) {
	const second = "https://192.0.2.11:9345"
	f := newFixture(t, true, files{"saved": "state", rke2.TokenFile: "secret"})
	must(t, etcddb.Write(f.Root+etcddb.File, etcddb.State{Members: 3}))
	f.Greet = func(_ context.Context, url string) error { return map[bool]error{false: errExit}[url == second] }
	must(t, f.Rejoin(t.Context(), rke2.RPM, []string{"https://agent:9345"}))
	if text := f.Chroot().Text(JoinDropIn); !strings.Contains(text, second) {
		t.Errorf("the drop-in is %q", text)
	}
	must(t, etcddb.Write(f.Root+etcddb.File, etcddb.State{Members: 3}))
	says(t, f.RestoreSnapshot(t.Context(), Restore{Install: rke2.RPM, Snapshot: "/saved"}), second)
}
