//go:build !linux

package netboot

import (
	"errors"
	"syscall"
)

func bindTo(string) func(network, address string, conn syscall.RawConn) error {
	return func(string, string, syscall.RawConn) error {
		return errors.New("netboot works only on Linux; run it on a Linux machine of the same network")
	}
}
