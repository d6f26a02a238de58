package netboot

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// bindTo confines a socket to one interface. It also lets the socket share a UDP port with a program that allows that.
func bindTo(name string) func(network, address string, conn syscall.RawConn) error {
	return func(_, _ string, conn syscall.RawConn) error {
		var set error
		err := conn.Control(func(fd uintptr) {
			set = errors.Join(unix.BindToDevice(int(fd), name), unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
		})
		return errors.Join(err, set)
	}
}
