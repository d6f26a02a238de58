//go:build !linux

package initrd

// Main needs Linux.
func Main() { panic("bundler-node can be /init only on Linux") }
