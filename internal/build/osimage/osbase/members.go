package osbase

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/format/archive"
)

// Limits on a base, with all of its layers and packages. A desktop system has some 300,000 entries and 10 GiB.
const (
	maxEntries  = 1_000_000
	maxBytes    = 64 << 30
	maxMetadata = 256 << 20 // names, links and xattrs
	maxName     = 255
	maxPath     = 4095
	maxPadding  = 16 << 20
)

const tarBlock = 512

// member is an entry of a tar. If node is nil, it is a hard link to target.
type member struct {
	name, target string
	node         *fstree.Node
}

type budget struct{ entries, bytes, metadata int64 }

func (b *budget) spend(name string, size int64, metadata int) error {
	b.entries, b.bytes, b.metadata = b.entries+1, b.bytes+min(size, maxBytes+1), b.metadata+int64(len(name)+metadata)
	switch parts := strings.Split(name, "/"); {
	case b.entries > maxEntries || b.bytes > maxBytes || b.metadata > maxMetadata:
		return failure.Input.Errorf("at %.200q it exceeds the limit of %d entries, %d GiB of files or %d MiB of names and attributes; leave out what a node does not need",
			name, maxEntries, maxBytes>>30, maxMetadata>>20)
	case len(name) > maxPath || len(parts) > fstree.MaxDepth || slices.ContainsFunc(parts, func(part string) bool { return len(part) > maxName }):
		return failure.Input.Errorf("%.200q exceeds the limit of %d bytes per name, %d per path or %d directories deep; remove it", name, maxName, maxPath, fstree.MaxDepth)
	}
	return nil
}

// readFile lists a tar file's members. If it is uncompressed, their content is read in place and not spooled.
func (b *budget) readFile(ctx context.Context, file *io.SectionReader, spool *fstree.Spool) ([]member, error) {
	start := make([]byte, 10)
	if _, err := file.ReadAt(start, 0); err != nil {
		return nil, badTar(err)
	}
	if archive.Suffix(start) != "" {
		return b.readStream(ctx, file, spool)
	}
	entries := tar.NewReader(file)
	var end int64
	members, err := b.read(ctx, entries, func(header *tar.Header, node *fstree.Node) error {
		offset, err := file.Seek(0, io.SeekCurrent)
		end = offset
		if err != nil || !node.IsFile() {
			return err
		}
		if isSparse(header) {
			return spool.Fill(node, stream.Reader(ctx, entries))
		}
		node.Size, node.Open, end = header.Size, fstree.Section(file, offset, header.Size), offset+header.Size
		return nil
	})
	// A tar that is truncated between two members still parses, so check for its end-of-archive block.
	if err == nil && file.Size()-end < tarBlock {
		err = badTar(io.ErrUnexpectedEOF)
	}
	return members, err
}

func (b *budget) readStream(ctx context.Context, r io.Reader, spool *fstree.Spool) ([]member, error) {
	plain, err := archive.Sniff(stream.Reader(ctx, r))
	if err != nil {
		return nil, badTar(err)
	}
	defer plain.Close()
	entries := tar.NewReader(plain)
	members, err := b.read(ctx, entries, func(_ *tar.Header, node *fstree.Node) error {
		if !node.IsFile() {
			return nil
		}
		return spool.Fill(node, stream.Reader(ctx, entries))
	})
	if err != nil {
		return nil, err
	}
	// Read both streams to their ends, where the compression's checksum and the layer's digest are verified.
	if _, err := io.Copy(io.Discard, io.LimitReader(plain, maxPadding)); err != nil {
		return nil, badTar(err)
	}
	_, err = io.Copy(io.Discard, r)
	return members, err
}

// read calls fill for each member, with a nil node for a hard link.
func (b *budget) read(ctx context.Context, entries *tar.Reader, fill func(*tar.Header, *fstree.Node) error) ([]member, error) {
	var members []member
	for ctx.Err() == nil {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return members, nil
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return nil, badTar(err)
		}
		const volumeLabel = 'V'
		if header.Typeflag == tar.TypeXGlobalHeader || header.Typeflag == volumeLabel {
			continue
		}
		m := member{name: path.Clean("/" + header.Name)}
		metadata := len(header.Linkname)
		for key, value := range header.PAXRecords {
			metadata += len(key) + len(value)
		}
		if err := b.spend(m.name, max(header.Size, 0), metadata); err != nil {
			return nil, err
		}
		if header.Typeflag == tar.TypeLink {
			m.target = path.Clean("/" + header.Linkname)
		} else if m.node, err = nodeOf(header); err != nil {
			return nil, failure.Input.Errorf("%.200q %w; make the tar again without it", header.Name, err)
		}
		if err := fill(header, m.node); err != nil {
			if _, ofHost := errors.AsType[*fs.PathError](err); !ofHost {
				err = badTar(err)
			}
			return nil, fmt.Errorf("%.200q: %w", header.Name, err)
		}
		members = append(members, m)
	}
	return nil, ctx.Err()
}

func badTar(err error) error {
	if _, known := failure.KindOf(err); known {
		return err
	}
	return failure.Input.Errorf("not a complete tar, either plain or compressed with gzip, zstd or xz (%w); make or copy it again", err)
}

func isSparse(header *tar.Header) bool {
	for key := range header.PAXRecords {
		if strings.HasPrefix(key, "GNU.sparse.") {
			return true
		}
	}
	return header.Typeflag == tar.TypeGNUSparse
}

var tarTypes = map[byte]fs.FileMode{
	tar.TypeReg: 0, tar.TypeCont: 0, tar.TypeGNUSparse: 0, tar.TypeDir: fs.ModeDir, tar.TypeSymlink: fs.ModeSymlink | 0o777,
	tar.TypeChar: fs.ModeDevice | fs.ModeCharDevice, tar.TypeBlock: fs.ModeDevice, tar.TypeFifo: fs.ModeNamedPipe,
}

func nodeOf(header *tar.Header) (*fstree.Node, error) {
	kind, known := tarTypes[header.Typeflag]
	if !known {
		return nil, fmt.Errorf("is of the unknown type %q", header.Typeflag)
	}
	for _, number := range []int64{int64(header.Uid), int64(header.Gid), header.Devmajor, header.Devminor} {
		if number < 0 || number > math.MaxUint32 {
			return nil, fmt.Errorf("has %d for an owner or a device number", number)
		}
	}
	node := &fstree.Node{
		Mode: kind | header.FileInfo().Mode()&^fs.ModeType,
		UID:  uint32(header.Uid), GID: uint32(header.Gid), ModTime: max(0, header.ModTime.Unix()),
	}
	switch {
	case node.IsDir():
		node.Children = map[string]*fstree.Node{}
	case node.IsSymlink():
		node.Link = header.Linkname
		if node.Link == "" || len(node.Link) > maxPath {
			return nil, fmt.Errorf("is a link to nothing, or to more than %d bytes", maxPath)
		}
	case kind&fs.ModeDevice != 0:
		node.Major, node.Minor = uint32(header.Devmajor), uint32(header.Devminor)
	}
	for key, value := range header.PAXRecords {
		if key == "SCHILY.acl.access" {
			// tar --acls writes an ACL under this key.
			key = "SCHILY.xattr." + accessACL
		}
		if name, ok := strings.CutPrefix(key, "SCHILY.xattr."); ok && keepsXattr(name) {
			if node.Xattrs == nil {
				node.Xattrs = map[string]string{}
			}
			node.Xattrs[name] = value
		}
	}
	return node, nil
}

const accessACL = "system.posix_acl_access"

// keepsXattr drops what squashfs cannot store, and overlayfs attributes from the base's build, which the node's overlay
// on /etc would obey. It keeps ACLs only so that the build can report that they would be lost.
func keepsXattr(name string) bool {
	space, rest, _ := strings.Cut(name, ".")
	storable := (space == "user" || space == "trusted" || space == "security") && rest != ""
	return storable && !strings.HasPrefix(rest, "overlay.") || name == accessACL
}
