//go:build !linux

package installer

// Main returns, since an initrd is Linux's.
func Main() {}
