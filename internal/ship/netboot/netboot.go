// Package netboot offers an installer ISO to listed machines by UEFI HTTP boot. It is a proxyDHCP server: it tells
// firmware where the ISO is, and leaves addresses to the site's own DHCP server.
package netboot

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/disk/flash"
	"github.com/bundler/bundler/internal/ship/serve"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const (
	// stall is how long a machine may go without reading, and grace how long a download may go on after a signal.
	stall, grace = 2 * time.Minute, 30 * time.Second
	// Each machine needs one connection, and a second if it restarts during a download.
	connectionsEach, spareConnections = 2, 64
)

// Options are the settings of a Server.
type Options struct {
	// Image has passed CheckImage, and Arch is its architecture.
	Image    *flash.Image
	Arch     rke2.Arch
	Machines []Machine
	// UntilDone stops the server once every machine has downloaded the image.
	UntilDone bool
	Now       func() time.Time
	Log       serve.Log
}

// Server answers the machines of one run. It remembers nothing between runs.
type Server struct {
	Options
	// ended is told why the server should stop by itself, or nil if its work is done.
	ended chan error

	// mutex guards the fields below, and those of each client that change.
	mutex   sync.Mutex
	clients map[string]*client
	// strangers are the unlisted MAC addresses that the log has mentioned.
	strangers map[string]bool
}

// New prepares each machine's copy of the image.
func New(o Options) (*Server, error) {
	s := &Server{Options: o, ended: make(chan error, 1), clients: map[string]*client{}, strangers: map[string]bool{}}
	for _, m := range o.Machines {
		image, err := m.copyOf(o.Image)
		if err != nil {
			return nil, err
		}
		s.clients[m.MAC] = &client{Machine: m, image: image, state: Waiting, said: map[string]time.Time{}}
	}
	return s, nil
}

// Sockets are a server's two ends of the network.
type Sockets struct {
	DHCP net.PacketConn
	HTTP net.Listener
}

// Run serves until ctx ends, and then returns nil. It closes the sockets.
func (s *Server) Run(ctx context.Context, sockets Sockets) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		listener := netutil.LimitListener(sockets.HTTP, connectionsEach*len(s.Machines)+spareConnections)
		return serve.Server{Stall: stall, Grace: grace, Log: s.Log}.Run(ctx, listener, s)
	})
	group.Go(func() error { return s.answerAll(ctx, sockets.DHCP, sockets.HTTP.Addr().(*net.TCPAddr)) })
	group.Go(func() (err error) {
		select {
		case err = <-s.ended:
			stop()
		case <-ctx.Done():
		}
		return errors.Join(err, sockets.DHCP.Close())
	})
	return group.Wait()
}

// end makes Run return err. Only the first call counts.
func (s *Server) end(err error) {
	select {
	case s.ended <- err:
	default:
	}
}
