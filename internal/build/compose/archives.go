package compose

import (
	"context"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/build/derived"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/pkg/layout"
)

// list returns the members of a stored archive of programs. It unpacks the archive only once per cache.
func (c *composer) list(ctx context.Context, input lock.Input) ([]layout.Entry, error) {
	tag := "members/v1/" + string(input.Digest)
	if members, ok := derived.Load[[]layout.Entry](c.blobs, tag); ok {
		return members, nil
	}
	file, err := c.blobs.OpenVerified(ctx, input.Digest)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	members, err := archive.List(stream.Reader(ctx, file), ".tar.gz")
	if err != nil {
		return nil, failure.Verification.Errorf("%s: %w", input.URL, err)
	}
	return members, derived.Save(c.blobs, tag, members)
}

// unpack adds entries that a node extracts from the archive input into dir.
func (c *composer) unpack(input lock.Input, dir string, entries []layout.Entry) error {
	for _, entry := range entries {
		member := bundle.Entry{Entry: entry}
		if entry.Type == layout.File {
			member.Archive, member.Member = input.Digest, strings.TrimPrefix(entry.Path, dir+"/")
		}
		if err := c.add(input.Name(), member); err != nil {
			return err
		}
	}
	return nil
}
