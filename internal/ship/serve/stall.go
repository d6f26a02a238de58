package serve

import (
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// stallListener gives connections on which a write fails only if it makes no progress at all.
type stallListener struct {
	net.Listener
	limit time.Duration
}

func (l stallListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &stallConn{Conn: conn, limit: l.limit}, nil
}

type stallConn struct {
	net.Conn
	limit time.Duration
	// bounded is set while TLS has a deadline of its own, for a handshake or a farewell.
	bounded atomic.Bool
}

func (c *stallConn) SetWriteDeadline(t time.Time) error {
	c.bounded.Store(!t.IsZero())
	return c.Conn.SetWriteDeadline(t)
}

// Write tries again several times within the limit. One deadline would cut a slow
// reader, since the kernel wakes a writer only when a third of its buffer, which may be megabytes, is free.
func (c *stallConn) Write(p []byte) (int, error) {
	if c.bounded.Load() {
		return c.Conn.Write(p)
	}
	for done, moved := 0, time.Now(); ; {
		if err := c.Conn.SetWriteDeadline(time.Now().Add(c.limit / 4)); err != nil {
			return done, err
		}
		n, err := c.Conn.Write(p[done:])
		done += n
		if n > 0 {
			moved = time.Now()
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(moved) >= c.limit {
			return done, err
		}
	}
}

// CloseWrite lets net/http deliver a refusal before it drops an upload that it has not read.
func (c *stallConn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}
