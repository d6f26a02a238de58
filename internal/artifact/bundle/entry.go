package bundle

import (
	"fmt"

	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// Entry is a path on a node, and the way to its content: the layer with the
// entry's own digest, unless Archive, Parts or Tar is set. Empty content needs no layer.
type Entry struct {
	layout.Entry
	// Role limits the entry to nodes of one role.
	Role rke2.Role `json:"role,omitempty"`
	// Archive is a layer that is a gzipped tar, and Member is the file in it.
	Archive store.Digest `json:"archive,omitempty"`
	Member  string       `json:"member,omitempty"`
	// Parts are layers that make the file end to end. Size and Digest are of the whole.
	Parts []store.Blob `json:"parts,omitempty"`
	// Tar lists the layers of which the file is an uncompressed tar. Size is
	// exact. Digest is empty, since only a pass over every layer could give it.
	Tar []TarMember `json:"tar,omitempty"`
}

// For reports whether a node of this role gets the entry.
func (e Entry) For(role rke2.Role) bool { return e.Role == "" || e.Role == role }

// Claim returns what to add to a layout.Tree, which tells files apart by
// digest: for a Tar entry, that of its recipe.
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

// pieces is Layers with sizes, which an entry knows for all but an Archive.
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

// check holds a file that is made of several layers to its own description.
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
		return fmt.Errorf("%.200q is said to have %d bytes, but its layers make %d", e.Path, e.Size, size)
	}
	return nil
}
