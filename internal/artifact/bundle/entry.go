package bundle

import (
	"fmt"

	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// Entry is a path on a node. Its content is the layer with the entry's own digest, unless Archive, Parts or Tar is set.
// An empty file needs no layer.
type Entry struct {
	layout.Entry
	// Role limits the entry to nodes of one role.
	Role rke2.Role `json:"role,omitempty"`
	// Template means that the content is a template, which each node fills in for itself.
	Template bool `json:"template,omitempty"`
	// Archive is a layer that is a gzipped tar, and Member is the file in it.
	Archive store.Digest `json:"archive,omitempty"`
	Member  string       `json:"member,omitempty"`
	// Parts are layers that are concatenated to make the file. Size and Digest describe the result.
	Parts []store.Blob `json:"parts,omitempty"`
	// Tar lists the layers that are packed into an uncompressed tar to make the file. Size is exact, but Digest is
	// empty, since computing it would mean reading every layer.
	Tar []TarMember `json:"tar,omitempty"`
}

// For reports whether a node of this role gets the entry.
func (e Entry) For(role rke2.Role) bool { return e.Role == "" || e.Role == role }

// Claim returns the entry for a layout.Tree, which compares files by digest. A Tar entry gets its Recipe as one.
func (e Entry) Claim() layout.Entry {
	if len(e.Tar) > 0 {
		e.Digest = Recipe(e.Tar)
	}
	return e.Entry
}

// Layers lists the layers that the entry's content comes from.
func (e Entry) Layers() []store.Digest {
	var digests []store.Digest
	for _, piece := range e.pieces() {
		digests = append(digests, piece.Digest)
	}
	return digests
}

// pieces is Layers with sizes. The size of an Archive is not known, and is left 0.
func (e Entry) pieces() []store.Blob {
	switch {
	case e.Type != layout.File || e.Size == 0:
		return nil
	case e.Archive != "":
		return []store.Blob{{Digest: e.Archive}}
	case len(e.Parts) == 0 && len(e.Tar) == 0:
		return []store.Blob{e.Content()}
	}
	var pieces []store.Blob
	for _, part := range e.Parts {
		if part != empty {
			pieces = append(pieces, part)
		}
	}
	for _, member := range e.Tar {
		if member.blob() != empty {
			pieces = append(pieces, member.blob())
		}
	}
	return pieces
}

var empty = store.BlobOf(nil)

// check validates the description of a file that is made of several layers.
func (e Entry) check() error {
	var size int64
	switch parts, tar := len(e.Parts) > 0, len(e.Tar) > 0; {
	case !parts && !tar:
		return nil
	case e.Type != layout.File || e.Archive != "" || parts && tar || tar && e.Digest != "":
		return fmt.Errorf("%.200q describes its content in more than one way", e.Path)
	case tar:
		if err := checkMembers(e.Tar); err != nil {
			return fmt.Errorf("%.200q: %w", e.Path, err)
		}
		size = tarSize(e.Tar)
	default:
		for _, part := range e.Parts {
			size += part.Size
		}
	}
	if size != e.Size {
		return fmt.Errorf("%.200q has a size of %d bytes, but its layers make %d", e.Path, e.Size, size)
	}
	return nil
}
