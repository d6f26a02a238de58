package initrd

import (
	"fmt"
	"path"

	"github.com/bundler/bundler/pkg/store"
)

// The file types of st_mode. They are part of a stored format, so they do not come from package unix.
const (
	kindMask = 0o170000
	kindDir  = 0o040000
	kindFile = 0o100000
)

// etcEntry holds the properties that show whether a file was edited, which exclude its times. The zero value stands for
// a missing file or a whiteout.
type etcEntry struct {
	Mode uint32 `json:"mode"`
	UID  uint32 `json:"uid,omitempty"`
	GID  uint32 `json:"gid,omitempty"`
	Size int64  `json:"size,omitempty"`
	// Content is the digest of a file or of a link's target, or a device's number.
	Content string            `json:"content,omitempty"`
	Xattrs  map[string][]byte `json:"xattrs,omitempty"`

	// opaque marks a directory of the upper layer that hides the contents of the root's directory.
	opaque       bool
	inode, links uint64
}

func (e etcEntry) is(kind uint32) bool { return e.Mode&kindMask == kind }

// state returns a digest by which entries are compared.
func (e etcEntry) state() string {
	return digest(fmt.Sprintf("%o %d %d %d %s %q", e.Mode, e.UID, e.GID, e.Size, e.Content, e.Xattrs))
}

func digest(text string) string { return store.BlobOf([]byte(text)).Digest.Hex() }

// etcLayer is one layer of the overlay. Its paths are relative to /etc, which is itself ".".
type etcLayer struct {
	Entries map[string]etcEntry `json:"entries"`
	// Accounts has the content of the account files.
	Accounts map[string][]byte `json:"accounts"`
}

// covers reports whether one of name's parents in this upper layer hides the root's entry.
func (l etcLayer) covers(name string) bool {
	for name != "." {
		name = path.Dir(name)
		if above, ok := l.Entries[name]; ok && (above.opaque || !above.is(kindDir)) {
			return true
		}
	}
	return false
}

// shows returns the entry that the overlay shows at name, with this layer on top of root.
func (l etcLayer) shows(name string, root etcLayer) etcEntry {
	if entry, ok := l.Entries[name]; ok || l.covers(name) {
		return entry
	}
	return root.Entries[name]
}

// showsRows returns the rows of an account file as the overlay shows it.
func (l etcLayer) showsRows(file string, root etcLayer) accountRows {
	if _, ok := l.Entries[file]; ok {
		return parseRows(l.Accounts[file])
	}
	return parseRows(root.Accounts[file])
}
