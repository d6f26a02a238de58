//go:build !linux

package boot

// Main needs Linux.
func Main() { panic("bundler-node can be /init only on Linux") }
