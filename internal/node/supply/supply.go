// Package supply keeps what a disk was given for each of its roots: the site file that the root runs with, and the
// secrets that await the root's next boot. A root finds its own here, whether it boots by an upgrade, a fallback or a
// rollback, or is chosen in the boot loader.
package supply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// Dir holds up to two files for each root, whose names start with the root's hash.
const Dir = "/var/lib/bundler/supplies"

const (
	// After a fallback, an older program reads what a newer one wrote. So add fields, but never raise the version.
	version = 1
	// maxSites limits how many renewals can be rolled back in turn.
	maxSites = 10
)

// Change is a change of the site file on a running root.
type Change string

// The changes.
const (
	Renewal  Change = "renewal"
	Rollback Change = "rollback"
)

// Record lists the site files of one root.
type Record struct {
	Version int `json:"version"`
	// Sites ends with the one in effect. Before it are those that renewals replaced. A root without sites has none.
	Sites []Site `json:"sites"`
	// Unfinished is the change that led to the last of Sites, until first boot has carried it out.
	Unfinished Change `json:"unfinished,omitempty"`
	// Over is the digest of the site file that the node had when the root was staged.
	Over store.Digest `json:"over,omitempty"`

	file nodestate.File
	disk *rootdir.Chroot
}

// Site is a site file that has been verified and accepted.
type Site struct {
	site.Summary
	Text string `json:"text"`
	Identity
}

// Identity is the name and role that a node was given, by flash or on the command line. Either may be empty.
type Identity struct {
	Node string    `json:"node,omitempty"`
	Role rke2.Role `json:"role,omitempty"`
}

// New returns an empty record, which replaces the root's own when it is saved.
func New(disk *rootdir.Chroot, root store.Digest) *Record {
	return &Record{Version: version, disk: disk, file: nodestate.File{
		Path: Dir + "/" + root.Hex() + ".json", Version: version,
		IfNewer: "use the bundler-node that last changed this node", IfDamaged: "move it away, and run `bundler-node first-boot --site FILE`",
	}}
}

// Read returns a root's record, which is empty if it has none.
func Read(disk *rootdir.Chroot, root store.Digest) (*Record, error) {
	r := New(disk, root)
	if err := r.file.Read(disk, r, func() bool { return true }); err != nil {
		return New(disk, root), err
	}
	return r, nil
}

// Save replaces the record atomically.
func (r *Record) Save() error {
	if err := makeDir(r.disk); err != nil {
		return err
	}
	return r.file.Write(r.disk, r)
}

func makeDir(disk *rootdir.Chroot) error {
	if disk.Has(Dir) {
		return nil
	}
	return nodestate.NeedsOwner(disk.Put(layout.Entry{Path: Dir, Type: layout.Dir, Mode: 0o700}, nil))
}

// Last returns the site in effect, or nil.
func (r *Record) Last() *Site {
	if len(r.Sites) == 0 {
		return nil
	}
	return &r.Sites[len(r.Sites)-1]
}

// Summary describes the site in effect, or is nil.
func (r *Record) Summary() *site.Summary {
	if r.Last() == nil {
		return nil
	}
	return new(r.Last().Summary)
}

// File returns the site file in effect, or nil. It is not verified again, so a change of keys does not strand the node.
func (r *Record) File() (*site.File, error) {
	if r.Last() == nil {
		return nil, nil
	}
	file, err := site.Decode([]byte(r.Last().Text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", r.file.Path, err, r.file.IfDamaged)
	}
	return file, nil
}

// Has reports whether file is in effect. A nil file is if there is none.
func (r *Record) Has(file *site.File) bool {
	if last := r.Last(); last != nil && file != nil {
		return last.Digest == file.Digest
	}
	return r.Last() == nil && file == nil
}

// Push puts a site file in effect, unless it is nil.
func (r *Record) Push(file *site.File, id Identity) error {
	if file == nil {
		return nil
	}
	text, err := file.Encode()
	if err != nil {
		return err
	}
	r.Sites = append(r.Sites, Site{Summary: *file.Summary(), Text: string(text), Identity: id})
	r.Sites = r.Sites[max(0, len(r.Sites)-maxSites):]
	return nil
}

// CanRollBack reports whether the root has had an earlier site file, or is on its way back to one.
func (r *Record) CanRollBack() bool { return len(r.Sites) > 1 || r.Unfinished == Rollback }

// RollBack puts the site file before the last in effect. After an interrupted rollback, it does not go back twice.
func (r *Record) RollBack() {
	if r.Unfinished != Rollback {
		r.Sites, r.Unfinished = r.Sites[:len(r.Sites)-1], Rollback
	}
}

// Prune removes what is kept for any root but these.
func Prune(disk *rootdir.Chroot, roots ...store.Digest) error {
	files, err := disk.List(Dir)
	for _, file := range files {
		belongs := func(root store.Digest) bool { return strings.HasPrefix(file.Name(), root.Hex()+".") }
		if err == nil && !slices.ContainsFunc(roots, belongs) {
			err = disk.Remove(Dir + "/" + file.Name())
		}
	}
	return err
}
