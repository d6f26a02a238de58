package bundle

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// Contents calls use with the content of each file among entries, and reads an archive only once for all its members.
// Content is verified as it streams, so use must read to the end before it trusts what it wrote.
func (p *Platform) Contents(ctx context.Context, entries []Entry, use func(Entry, io.Reader) error) error {
	members := map[store.Digest]map[string]Entry{}
	for _, entry := range entries {
		var err error
		switch {
		case entry.Type != layout.File:
		case entry.Size == 0:
			err = use(entry, strings.NewReader(""))
		case entry.Archive != "":
			if members[entry.Archive] == nil {
				members[entry.Archive] = map[string]Entry{}
			}
			if _, twice := members[entry.Archive][entry.Member]; twice {
				err = p.readMembers(ctx, entry.Archive, map[string]Entry{entry.Member: entry}, use)
			} else {
				members[entry.Archive][entry.Member] = entry
			}
		case len(entry.Parts) > 0 || len(entry.Tar) > 0:
			err = p.assemble(ctx, entry, use)
		default:
			err = p.readLayer(ctx, entry.Digest, func(r io.Reader) error { return use(entry, r) })
		}
		if err != nil {
			return err
		}
	}
	for _, digest := range slices.Sorted(maps.Keys(members)) {
		if err := p.readMembers(ctx, digest, members[digest], use); err != nil {
			return err
		}
	}
	return nil
}

// OpenLayer opens one of the layers. It is verified as it streams.
func (p *Platform) OpenLayer(ctx context.Context, digest store.Digest) (io.ReadCloser, error) {
	r, err := p.open(ctx, p.byDigest[digest])
	if errors.Is(err, fs.ErrNotExist) {
		return nil, failure.Verification.Errorf("the bundle lacks %s; copy it again", p.byDigest[digest].Name())
	}
	return r, err
}

func (p *Platform) readLayer(ctx context.Context, digest store.Digest, read func(io.Reader) error) error {
	r, err := p.OpenLayer(ctx, digest)
	if err != nil {
		return err
	}
	defer r.Close()
	return read(r)
}

func (p *Platform) readMembers(ctx context.Context, digest store.Digest, wanted map[string]Entry, use func(Entry, io.Reader) error) error {
	return p.readLayer(ctx, digest, func(r io.Reader) error {
		err := archive.WalkFile(r, ".tar.gz", archive.Programs, func(header *tar.Header, content io.Reader) error {
			entry, ok := wanted[header.Name]
			if !ok {
				return nil
			}
			delete(wanted, header.Name)
			return use(entry, store.Verify(content, entry.Content()))
		})
		// A damaged layer shows first as a gzip error. Read on, so that the digest mismatch is reported instead.
		if _, damaged := io.Copy(io.Discard, r); damaged != nil {
			return damaged
		}
		if err == nil && len(wanted) > 0 {
			err = failure.Verification.Errorf("it lacks %v", slices.Sorted(maps.Keys(wanted)))
		}
		if err != nil {
			return fmt.Errorf("unpacking %s: %w", p.byDigest[digest].Name(), err)
		}
		return nil
	})
}
