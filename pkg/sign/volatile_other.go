//go:build !linux

package sign

// volatileSecret finds none, since only Linux has a keyring in the kernel.
func volatileSecret() (secret []byte, ok bool) { return nil, false }
