//go:build !linux

package initrd

func lacksDisc(string, string) bool { return false }
