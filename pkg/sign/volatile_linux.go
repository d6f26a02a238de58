package sign

import (
	"crypto/rand"
	"runtime"

	"golang.org/x/sys/unix"
)

const (
	volatileName    = "bundler:key-notes"
	volatileSize    = 32
	volatileSeconds = 12 * 60 * 60
	// The possessor may do anything, and the user's other processes may view, read and search.
	volatilePermissions = 0x3f0b0000
)

// volatileSecret returns random bytes that this user's processes share through the kernel's keyring. They never reach a
// disk, and are gone after twelve hours or a restart. ok is false where keyrings are forbidden, as in most containers.
func volatileSecret() (secret []byte, ok bool) {
	secret = make([]byte, volatileSize)
	id, err := unix.KeyctlSearch(unix.KEY_SPEC_USER_KEYRING, "user", volatileName, 0)
	if err != nil {
		_, _ = rand.Read(secret)
		return secret, shareSecret(secret) == nil
	}
	size, err := unix.KeyctlBuffer(unix.KEYCTL_READ, id, secret, 0)
	return secret, err == nil && size == volatileSize
}

// shareSecret sets the key up in the thread's own keyring, so that it never appears in the user's without its
// time limit.
func shareSecret(secret []byte) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	id, err := unix.AddKey("user", volatileName, secret, unix.KEY_SPEC_THREAD_KEYRING)
	if err != nil {
		return err
	}
	defer func() { _, _ = unix.KeyctlInt(unix.KEYCTL_UNLINK, id, unix.KEY_SPEC_THREAD_KEYRING, 0, 0) }()
	if err := unix.KeyctlSetperm(id, volatilePermissions); err != nil {
		return err
	}
	if _, err := unix.KeyctlInt(unix.KEYCTL_SET_TIMEOUT, id, volatileSeconds, 0, 0); err != nil {
		return err
	}
	_, err = unix.KeyctlInt(unix.KEYCTL_LINK, id, unix.KEY_SPEC_USER_KEYRING, 0, 0)
	return err
}
