// Package secrets keeps the secrets that a site has supplied to a node, and makes the files that deliver them.
package secrets

import (
	"bytes"
	"io/fs"
	"path"
	"slices"

	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	// Dir holds each secret as it was supplied.
	Dir = "/var/lib/bundler/secrets"
	// Mode is that of every file that holds a secret.
	Mode    = 0o600
	dirMode = 0o700
)

// Path returns where a node stores a secret. A name that a later profile uses for another form of content gets another
// file, so that a rollback still finds the content that it needs.
func Path(s secretspec.Secret) string {
	if s.Form() == secretspec.Plain {
		return path.Join(Dir, s.Name)
	}
	return path.Join(Dir, s.Name+"@"+string(s.Form()))
}

// Read returns those of the secrets that the node has.
func Read(disk *rootdir.Chroot, needed []secretspec.Secret) (secretspec.Supplied, error) {
	stored := secretspec.Supplied{}
	for _, s := range needed {
		content, err := disk.ReadFile(Path(s))
		if err == nil {
			stored[s.Name] = content
		} else if !rootdir.Absent(err) {
			return nil, nodestate.NeedsOwner(err)
		}
	}
	return stored, nil
}

// All returns the content of every stored secret, whichever generation declares it.
func All(disk *rootdir.Chroot) (contents [][]byte, _ error) {
	entries, err := disk.List(Dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if entry.IsDir() {
			continue
		}
		content, err := disk.ReadFile(path.Join(Dir, entry.Name()))
		if err == nil {
			contents = append(contents, content)
		} else if !rootdir.Absent(err) {
			return nil, err
		}
	}
	return contents, nil
}

// Write stores each of the needed secrets that is in contents, durably, and makes it private again if it is not.
func Write(disk *rootdir.Chroot, needed []secretspec.Secret, contents secretspec.Supplied) error {
	for _, s := range needed {
		content, given := contents[s.Name]
		if !given {
			continue
		}
		if !hasMode(disk, Dir, fs.ModeDir|dirMode) {
			if err := disk.Put(layout.Entry{Path: Dir, Type: layout.Dir, Mode: dirMode}, nil); err != nil {
				return err
			}
		}
		if stored, _ := disk.ReadFile(Path(s)); bytes.Equal(stored, content) && hasMode(disk, Path(s), Mode) {
			continue
		}
		if err := disk.PutFile(Path(s), Mode, content); err != nil {
			return err
		}
	}
	return nil
}

func hasMode(disk *rootdir.Chroot, name string, mode fs.FileMode) bool {
	info, _ := disk.Stat(name)
	return info != nil && info.Mode()&(fs.ModeType|fs.ModePerm) == mode
}

// Exposed reports whether someone has let other users into Dir.
func Exposed(disk *rootdir.Chroot) bool {
	info, _ := disk.Stat(Dir)
	return info != nil && info.Mode().Perm() != dirMode
}

// Prune removes every stored secret whose Path is not in keep.
func Prune(disk *rootdir.Chroot, keep []string) error {
	entries, err := disk.List(Dir)
	for _, entry := range entries {
		if name := path.Join(Dir, entry.Name()); err == nil && !slices.Contains(keep, name) {
			err = disk.Remove(name)
		}
	}
	return err
}
