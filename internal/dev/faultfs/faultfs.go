// Package faultfs gives a rootdir.Chroot system calls that can fail at any chosen step, for tests that crash a node.
package faultfs

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bundler/bundler/internal/format/rootdir"
)

// Unsynced returns real calls that skip fsync, which would dominate a test that replays thousands of changes.
func Unsynced() *rootdir.Syscalls {
	sys := rootdir.OS()
	sys.Sync = func(*os.File) error { return nil }
	return sys
}

// Before returns Unsynced calls that run hook ahead of each change, and fail with its error.
// A step is a verb and the changed path under root, such as "rename /etc/hosts" for the rename that puts it in place.
func Before(root string, hook func(step string) error) *rootdir.Syscalls {
	sys := Unsynced()
	try := func(verb, name string, call func() error) error {
		if err := hook(verb + " " + strings.TrimPrefix(name, root)); err != nil {
			return err
		}
		return call()
	}
	twoPaths := func(verb string, call func(from, to string) error) func(from, to string) error {
		return func(from, to string) error { return try(verb, to, func() error { return call(from, to) }) }
	}
	sys.Symlink, sys.Link, sys.Rename = twoPaths("symlink", os.Symlink), twoPaths("link", os.Link), twoPaths("rename", os.Rename)
	sys.Remove = func(name string) error { return try("remove", name, func() error { return os.Remove(name) }) }
	sys.Mkdir = func(name string, mode fs.FileMode) error {
		return try("mkdir", name, func() error { return os.Mkdir(name, mode) })
	}
	sys.Chmod = func(name string, mode fs.FileMode) error {
		if filepath.Base(name) == rootdir.TempName {
			// The rename comes next, and failing that leaves the same temporary entry behind.
			return os.Chmod(name, mode)
		}
		return try("chmod", name, func() error { return os.Chmod(name, mode) })
	}
	sys.OpenFile = func(name string, flag int, perm fs.FileMode) (file *os.File, err error) {
		err = try("create", name, func() (err error) {
			file, err = os.OpenFile(name, flag, perm)
			return err
		})
		return file, err
	}
	sys.WriteAt = func(file *os.File, p []byte, offset int64) (n int, err error) {
		err = try("write", file.Name(), func() (err error) {
			n, err = file.WriteAt(p, offset)
			return err
		})
		return n, err
	}
	return sys
}
