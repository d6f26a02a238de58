//go:build !linux

package slot

func atLowPriority(do func() error) error { return do() }
