package bundle

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/pkg/layout"
)

// Extract writes entries into dir, which must be absent or empty, and is left so on failure. An owner or group that
// this machine lacks is reported to warn once. Its files belong to root instead, and lose their set-ID bit.
func (p *Platform) Extract(ctx context.Context, entries []Entry, dir string, warn func(error)) error {
	return p.ExtractWith(ctx, entries, nil, dir, warn)
}

// ExtractWith is Extract for a tree in which some files are not the bundle's. generated has their content, by path.
func (p *Platform) ExtractWith(ctx context.Context, entries []Entry, generated map[string][]byte, dir string, warn func(error)) (err error) {
	dir, err = userfile.Resolve(dir)
	if err != nil {
		return failure.Input.Mark(err)
	}
	existing, err := os.ReadDir(dir)
	absent := errors.Is(err, fs.ErrNotExist)
	switch {
	case absent:
		err = os.MkdirAll(dir, 0o755)
	case len(existing) > 0:
		err = errors.New(dir + " is not empty; extract into a new directory")
	}
	if err != nil {
		return failure.Input.Mark(err)
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, undo(dir, absent))
		}
	}()

	root, err := rootdir.Open(dir, "/")
	if err != nil {
		return err
	}
	defer root.Close()
	warned := map[layout.Entry]bool{}
	unknown := func(account layout.Entry) bool {
		if _, _, err := root.Owner(account); errors.Is(err, rootdir.ErrNoAccount) && !warned[account] {
			warned[account] = true
			warn(err)
		}
		return warned[account]
	}
	create := func(entry Entry, content io.Reader) error {
		if unknown(layout.Entry{Owner: entry.Owner}) {
			entry.Owner, entry.Mode = "", entry.Mode&^syscall.S_ISUID
		}
		if unknown(layout.Entry{Group: entry.Group}) {
			entry.Group, entry.Mode = "", entry.Mode&^syscall.S_ISGID
		}
		return root.Create(entry.Entry, content)
	}
	var stored []Entry
	for _, entry := range entries {
		content, isGenerated := generated[entry.Path]
		if !isGenerated || entry.Type != layout.File {
			stored = append(stored, entry)
		} else if err := create(entry, bytes.NewReader(content)); err != nil {
			return err
		}
	}
	if err := p.Contents(ctx, stored, create); err != nil {
		return err
	}
	// Deepest first, since a directory's mode may forbid writing in it.
	for _, entry := range slices.Backward(entries) {
		if entry.Type != layout.File {
			if err := create(entry, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func undo(dir string, wasAbsent bool) error {
	if wasAbsent {
		return os.RemoveAll(dir)
	}
	written, err := os.ReadDir(dir)
	for _, entry := range written {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	return err
}
