package squashfs

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fstree"
)

// The limits of a tree. It may be as deep as fstree.MaxDepth allows.
const (
	MaxEntries = 4_000_000      // names in all directories together
	MaxContent = 1 << 40        // bytes in all files together
	MaxOwners  = math.MaxUint16 // distinct user and group IDs
	MaxName    = 255            // bytes in the name of an entry or an xattr
	MaxLink    = 4095           // bytes in a symlink's target
	MaxXattr   = 64 << 10       // bytes in an xattr's value

	maxMajor = 1<<12 - 1
	maxMinor = 1<<20 - 1
)

// kind is the format's number for a basic inode type.
type kind uint16

const (
	kindDir kind = iota + 1
	kindFile
	kindSymlink
	kindBlock
	kindChar
	kindFIFO
	kindSocket
	// Adding extended to a kind gives the extended inode type, which has wider fields and xattrs.
	extended = 7
)

var kinds = map[fs.FileMode]kind{
	fs.ModeDir: kindDir, 0: kindFile, fs.ModeSymlink: kindSymlink, fs.ModeNamedPipe: kindFIFO, fs.ModeSocket: kindSocket,
	fs.ModeDevice: kindBlock, fs.ModeDevice | fs.ModeCharDevice: kindChar,
}

type inode struct {
	node          *fstree.Node
	path          string // the first of its names
	kind          kind
	number, links uint32
	entries       []entry

	start, sparse            uint64
	blocks                   []uint32
	fragment, fragmentOffset uint32
	endsFragment             bool

	written bool
	at      position
}

type entry struct {
	name  string
	inode *inode
}

// plan is a tree that has been checked against the format's limits, with its inodes in depth-first order.
type plan struct {
	inodes, files []*inode
	owners        []uint32
	ownerIndex    map[uint32]uint16

	seen    map[*fstree.Node]*inode
	entries int
	content int64
}

func newPlan(root *fstree.Node) (*plan, error) {
	if !root.IsDir() {
		return nil, errors.New("the root of a filesystem must be a directory")
	}
	p := &plan{ownerIndex: map[uint32]uint16{}, seen: map[*fstree.Node]*inode{}}
	if _, err := p.add("/", root, 0); err != nil {
		return nil, err
	}
	p.seen = nil
	planFragments(p.files)
	return p, nil
}

func refuse(name string, cause error) error {
	return failure.Input.Errorf("%q cannot go in the root filesystem: %w; change or remove it", name, cause)
}

func (p *plan) add(name string, node *fstree.Node, depth int) (*inode, error) {
	if in := p.seen[node]; in != nil {
		if in.kind == kindDir {
			return nil, refuse(name, fmt.Errorf("it is a hard link to the directory %q", in.path))
		}
		in.links++
		return in, nil
	}
	if err := p.admit(node, depth); err != nil {
		return nil, refuse(name, err)
	}
	in := &inode{node: node, path: name, kind: kinds[node.Mode.Type()], number: uint32(len(p.inodes) + 1), links: 1, fragment: none}
	p.inodes, p.seen[node] = append(p.inodes, in), in
	if in.kind == kindFile {
		p.files = append(p.files, in)
	}
	if in.kind != kindDir {
		return in, nil
	}
	in.links++
	for _, base := range node.Names() {
		full := strings.TrimSuffix(name, "/") + "/" + base
		if len(base) > MaxName || base == "" || base == "." || base == ".." || strings.ContainsAny(base, "/\x00") {
			return nil, refuse(full, fmt.Errorf("a name must not be . or .., and must have 1 to %d bytes with no slash or NUL", MaxName))
		}
		child, err := p.add(full, node.Children[base], depth+1)
		if err != nil {
			return nil, err
		}
		in.entries = append(in.entries, entry{base, child})
		if child.kind == kindDir {
			in.links++
		}
	}
	return in, nil
}

func (p *plan) admit(node *fstree.Node, depth int) error {
	if node == nil {
		return errors.New("it has no inode")
	}
	switch k := kinds[node.Mode.Type()]; {
	case k == 0:
		return fmt.Errorf("its type %s is unknown", node.Mode.Type())
	case depth > fstree.MaxDepth+1:
		return fmt.Errorf("it is more than %d directories deep", fstree.MaxDepth)
	case k == kindDir:
		p.entries += len(node.Children)
		if p.entries > MaxEntries {
			return fmt.Errorf("with it the root has more than %d entries", MaxEntries)
		}
	case k == kindFile:
		if node.Size < 0 || node.Size > MaxContent-p.content {
			return fmt.Errorf("it has %d bytes, and all files together may have %d", node.Size, int64(MaxContent))
		}
		p.content += node.Size
		if node.Size > 0 && node.Open == nil {
			return errors.New("it has a size but no content")
		}
	case k == kindSymlink && (node.Link == "" || len(node.Link) > MaxLink || strings.Contains(node.Link, "\x00")):
		return fmt.Errorf("a link's target must have 1 to %d bytes and no NUL", MaxLink)
	case (k == kindBlock || k == kindChar) && (node.Major > maxMajor || node.Minor > maxMinor):
		return fmt.Errorf("its device number %d:%d is past %d:%d", node.Major, node.Minor, maxMajor, maxMinor)
	}
	for _, name := range slices.Sorted(maps.Keys(node.Xattrs)) {
		_, _, kept := splitXattr(name)
		if kept && (len(name) > MaxName || len(node.Xattrs[name]) > MaxXattr || strings.Contains(name, "\x00")) {
			return fmt.Errorf("its xattr %q must have a name of at most %d bytes with no NUL, and a value of at most %d", name, MaxName, MaxXattr)
		}
	}
	for _, id := range []uint32{node.UID, node.GID} {
		if _, known := p.ownerIndex[id]; known {
			continue
		}
		if len(p.owners) == MaxOwners {
			return fmt.Errorf("with it the root has more than %d distinct users and groups", MaxOwners)
		}
		p.ownerIndex[id], p.owners = uint16(len(p.owners)), append(p.owners, id)
	}
	return nil
}

// Loss is an xattr that the format cannot store.
type Loss struct{ Path, Xattr string }

// Losses lists the xattrs that Write drops: all outside "user.", "trusted." and "security.", which includes ACLs.
func Losses(root *fstree.Node) []Loss {
	var losses []Loss
	_ = root.Walk(func(name string, node *fstree.Node) error {
		for _, xattr := range slices.Sorted(maps.Keys(node.Xattrs)) {
			if _, _, kept := splitXattr(xattr); !kept {
				losses = append(losses, Loss{Path: name, Xattr: xattr})
			}
		}
		return nil
	})
	return losses
}

func modTime(node *fstree.Node) uint32 { return uint32(min(max(node.ModTime, 0), math.MaxUint32)) }
