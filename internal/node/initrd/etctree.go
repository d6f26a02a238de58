package initrd

import (
	"fmt"
	"path"

	"github.com/bundler/bundler/pkg/store"
)

// The kinds in st_mode. They are in a stored format, so they are spelled out.
const (
	kindMask = 0o170000
	kindDir  = 0o040000
	kindFile = 0o100000
)

// etcEntry is what counts of a file when it is asked whether somebody changed it. Its times do not.
// The zero value is no file, as is a whiteout.
type etcEntry struct {
	Mode uint32 `json:"mode"`
	UID  uint32 `json:"uid,omitempty"`
	GID  uint32 `json:"gid,omitempty"`
	Size int64  `json:"size,omitempty"`
	// Content is the digest of a file or of a link's target, or a device's number.
	Content string            `json:"content,omitempty"`
	Xattrs  map[string][]byte `json:"xattrs,omitempty"`

	// opaque is set on a folder of the upper layer through which the root's does not show.
	opaque       bool
	inode, links uint64
}

func (e etcEntry) is(kind uint32) bool { return e.Mode&kindMask == kind }

// state is the same for entries that are the same.
func (e etcEntry) state() string {
	return digest(fmt.Sprintf("%o %d %d %d %s %q", e.Mode, e.UID, e.GID, e.Size, e.Content, e.Xattrs))
}

func digest(text string) string { return store.BlobOf([]byte(text)).Digest.Hex() }

// etcLayer is one layer of the overlay, by paths from /etc, which is itself ".".
type etcLayer struct {
	Entries map[string]etcEntry `json:"entries"`
	// Accounts has the content of the account files.
	Accounts map[string][]byte `json:"accounts"`
}

// covers reports whether something above name, in this upper layer, keeps the root's from showing.
func (l etcLayer) covers(name string) bool {
	for name != "." {
		name = path.Dir(name)
		if above, ok := l.Entries[name]; ok && (above.opaque || !above.is(kindDir)) {
			return true
		}
	}
	return false
}

// shows returns what is seen at name when this layer lies over root.
func (l etcLayer) shows(name string, root etcLayer) etcEntry {
	if entry, ok := l.Entries[name]; ok || l.covers(name) {
		return entry
	}
	return root.Entries[name]
}

// showsRows is shows for an account file.
func (l etcLayer) showsRows(file string, root etcLayer) accountRows {
	if _, ok := l.Entries[file]; ok {
		return parseRows(l.Accounts[file])
	}
	return parseRows(root.Accounts[file])
}
