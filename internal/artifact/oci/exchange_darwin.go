package oci

import "golang.org/x/sys/unix"

func exchange(a, b string) error { return unix.RenamexNp(a, b, unix.RENAME_SWAP) }

func isMountPoint(dir string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(dir, &stat) == nil && unix.ByteSliceToString(stat.Mntonname[:]) == dir
}
