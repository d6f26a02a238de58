package compose

import (
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/build/scan"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// members returns the members of a pinned archive of programs.
func (c *composer) members(input lock.Input) []layout.Entry {
	contents, _ := c.pinned.ContentsOf(c.config.Arch, input)
	return scan.Entries(contents)
}

// imageContents returns what each of RKE2's image archives holds, by its digest.
func (c *composer) imageContents() map[store.Digest]archive.Contents {
	all := map[store.Digest]archive.Contents{}
	for _, pinned := range c.pinned.ImageArchives {
		contents, _ := c.pinned.ContentsOf(c.config.Arch, pinned.Input)
		all[pinned.Digest] = archive.Contents{Listing: contents.Listing, Size: contents.Unpacked}
	}
	return all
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
