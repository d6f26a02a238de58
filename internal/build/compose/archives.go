package compose

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// remembered returns what derive gave for the same name in an earlier build,
// which spares an unchanged rebuild from unpacking archives.
func (n *node) remembered(name string, derive func() (store.Blob, error)) (store.Blob, error) {
	if digest, ok := n.blobs.Tag(name); ok {
		if blob, ok := n.blobs.Stat(digest); ok {
			return blob, nil
		}
	}
	blob, err := derive()
	if err != nil {
		return store.Blob{}, err
	}
	return blob, n.blobs.SetTag(name, blob.Digest)
}

const maxListing = 64 << 20

// list returns the members of a stored archive of programs.
func (n *node) list(ctx context.Context, input lock.Input) ([]layout.Entry, error) {
	blob, err := n.remembered("members/v1/"+string(input.Digest), func() (store.Blob, error) {
		file, err := n.blobs.OpenVerified(ctx, input.Digest)
		if err != nil {
			return store.Blob{}, err
		}
		defer file.Close()
		members, err := archive.List(stream.Reader(ctx, file), ".tar.gz")
		if err != nil {
			return store.Blob{}, failure.Verification.Errorf("%s: %w", input.URL, err)
		}
		listing, err := json.Marshal(members)
		if err != nil {
			return store.Blob{}, err
		}
		return n.store(listing)
	})
	if err != nil {
		return nil, err
	}
	listing, err := n.blobs.Read(blob.Digest, maxListing)
	if err != nil {
		return nil, err
	}
	var members []layout.Entry
	err = json.Unmarshal(listing, &members)
	return members, err
}

// unpack adds entries that lie under dir as they do in the archive input.
func (n *node) unpack(input lock.Input, dir string, entries []layout.Entry) error {
	for _, entry := range entries {
		member := bundle.Entry{Entry: entry}
		if entry.Type == layout.File {
			member.Archive, member.Member = input.Digest, strings.TrimPrefix(entry.Path, dir+"/")
		}
		if err := n.add(input.Name(), member); err != nil {
			return err
		}
	}
	return nil
}
