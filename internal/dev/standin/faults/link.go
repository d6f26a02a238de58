package faults

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Link carries TCP connections to a server on loopback, counts their bytes, and cuts them on request.
type Link struct {
	Address  string
	Up, Down Direction
}

// Direction is one way along a Link: Up is from the client to the server.
type Direction struct {
	bytes atomic.Int64

	mu    sync.Mutex
	after int64
	times int
	stall bool
}

// Bytes counts what has been carried, headers included.
func (d *Direction) Bytes() int64 { return d.bytes.Load() }

// Cut drops the next connections, times of them, once each has carried after bytes. A negative times means all.
func (d *Direction) Cut(after int64, times int) { d.arm(after, times, false) }

// Stall delivers nothing more on the next connection that has carried after bytes.
func (d *Direction) Stall(after int64) { d.arm(after, 1, true) }

func (d *Direction) arm(after int64, times int, stall bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.after, d.times, d.stall = after, times, stall
}

// admit says how many of n more bytes a connection may carry, and whether it stalls if that is fewer.
func (d *Direction) admit(carried int64, n int) (admitted int, stall bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.times == 0 || carried+int64(n) <= d.after {
		return n, false
	}
	d.times--
	return int(max(d.after-carried, 0)), d.stall
}

// carry copies one direction of a connection, and returns when the connection should end.
func (d *Direction) carry(to io.Writer, from io.Reader) {
	buffer := make([]byte, 64<<10)
	for carried := int64(0); ; {
		n, readErr := from.Read(buffer)
		admitted, stall := d.admit(carried, n)
		carried += int64(admitted)
		d.bytes.Add(int64(admitted))
		_, err := to.Write(buffer[:admitted])
		if stall {
			_, _ = io.Copy(io.Discard, from)
		}
		if err != nil || readErr != nil || admitted < n {
			return
		}
	}
}

// StartLink carries connections to server, a host:port, until the test ends.
func StartLink(t testing.TB, server string) *Link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	l := &Link{Address: listener.Addr().String()}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer near.Close()
				far, err := new(Proxy).dial(t.Context(), "tcp", server)
				if err != nil {
					return
				}
				defer far.Close()
				defer context.AfterFunc(t.Context(), func() { _ = far.Close() })()
				go func() {
					l.Up.carry(far, near)
					// The server finishes (unheard) before the client sees the cut, so byte counts are repeatable.
					_ = near.SetWriteDeadline(time.Unix(1, 0))
					_ = far.(*net.TCPConn).CloseWrite()
				}()
				l.Down.carry(near, far)
			}()
		}
	}()
	return l
}
