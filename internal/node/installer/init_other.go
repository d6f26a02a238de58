//go:build !linux

package installer

// Main does nothing, because the installer runs only on Linux.
func Main() {}
