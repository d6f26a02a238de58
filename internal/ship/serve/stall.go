package serve

import (
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// stallListener returns connections whose writes time out only if they make no progress for limit.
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
	// bounded is set while TLS has its own deadline, for the handshake or the closing alert.
	bounded atomic.Bool
}

func (c *stallConn) SetWriteDeadline(t time.Time) error {
	c.bounded.Store(!t.IsZero())
	return c.Conn.SetWriteDeadline(t)
}

// Write retries several times within the limit. A single deadline would cut off a slow reader, because the kernel wakes
// a writer only when a third of its buffer, which may be megabytes, is free.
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

// CloseWrite lets net/http deliver an error response before it drops an upload that it has not read.
func (c *stallConn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}
