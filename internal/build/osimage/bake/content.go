package bake

import (
	"context"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// roleDir holds the read-only paths that differ between nodes: one role's files, and templates. The root links to each,
// and the link dangles on a node that does not get the file.
const roleDir = "/var/lib/bundler/role"

// ImageBytes returns the size of the image archives, which containerd unpacks on the data partition.
func ImageBytes(p *bundle.Platform) (size int64) {
	seen := map[string]bool{}
	for _, entry := range p.Entries {
		if isArchive(entry) && !seen[entry.Path] {
			seen[entry.Path] = true
			size += entry.Size
		}
	}
	return size
}

func isArchive(e bundle.Entry) bool {
	return len(e.Tar) > 0 || e.Size > 0 && rootdir.Beneath(e.Path, layout.ImagesDir)
}

// forPackageManager matches the local RPM repository and its settings. A disk needs neither: its packages are unpacked.
func forPackageManager(name string) bool {
	return rootdir.Within(name, bundle.RepoDir, "/etc/yum.repos.d/bundler.repo", "/etc/zypp/repos.d/bundler.repo")
}

func contentPath(e bundle.Entry) string { return bootspec.ContentDir + "/" + e.Claim().Digest.Hex() }

// bundle puts into the root the entries that are the same on every node, and lists the rest for first boot.
func (b *baker) bundle(ctx context.Context, spool *fstree.Spool) error {
	entries := slices.DeleteFunc(slices.Clone(b.Platform.Entries), func(e bundle.Entry) bool { return b.Platform.RPM != nil && forPackageManager(e.Path) })
	content, err := b.open(ctx, entries, spool)
	if err != nil {
		return err
	}
	// Only root may enter, since content from a private file may be stored with mode 0644.
	b.put(bootspec.ContentDir, fstree.Dir(0o700))
	b.settings.Bundle = b.Platform.Config
	b.settings.Bundle.RPM, b.settings.Bundle.Entries = nil, nil
	// A node needs only the add-ons' images, which are the ones that have a digest, unless a site file may ask for any.
	if b.Platform.Sites == nil {
		b.settings.Bundle.Images = slices.DeleteFunc(slices.Clone(b.Platform.Images), func(image bundle.Image) bool { return image.Digest == "" })
	}
	for _, entry := range entries {
		if err := b.place(entry, content[entry.Claim().Digest]); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		if entry.Size > 0 && b.root.Lstat(contentPath(entry)) == nil {
			b.put(contentPath(entry), content[entry.Claim().Digest])
		}
	}
	return nil
}

// open returns a file for each distinct content. Members of archives are spooled now, and the rest is read lazily.
func (b *baker) open(ctx context.Context, entries []bundle.Entry, spool *fstree.Spool) (map[store.Digest]*fstree.Node, error) {
	content := map[store.Digest]*fstree.Node{}
	var members []bundle.Entry
	for _, entry := range entries {
		digest := entry.Claim().Digest
		if entry.Type != layout.File || content[digest] != nil {
			continue
		}
		node := fstree.File(0o644, nil)
		content[digest] = node
		node.Packed = len(entry.Tar) > 0 || slices.Contains([]string{".zst", ".gz", ".tgz", ".xz", ".bz2", ".lz4", ".rpm"}, path.Ext(entry.Path))
		if entry.Archive != "" {
			members = append(members, entry)
		} else if entry.Size > 0 {
			node.Size, node.Open = entry.Size, stream(ctx, b.Platform, entry)
		}
	}
	return content, b.Platform.Contents(ctx, members, func(entry bundle.Entry, r io.Reader) error { return spool.Fill(content[entry.Digest], r) })
}

func stream(ctx context.Context, p *bundle.Platform, entry bundle.Entry) fstree.Opener {
	return func() (io.ReadCloser, error) {
		r, w := io.Pipe()
		go func() {
			w.CloseWithError(p.Contents(ctx, []bundle.Entry{entry}, func(_ bundle.Entry, content io.Reader) error {
				// Each write to a pipe waits for the reader, so a large buffer is much faster.
				_, err := io.CopyBuffer(w, struct{ io.Reader }{content}, make([]byte, min(entry.Size, 1<<20)))
				return err
			}))
		}()
		return r, nil
	}
}

// place puts an entry into the root, or lists it for first boot if it is writable or differs between nodes.
func (b *baker) place(entry bundle.Entry, content *fstree.Node) error {
	dir, err := b.root.Resolve(path.Dir(entry.Path))
	name := path.Join(dir, path.Base(entry.Path))
	if err == nil && entry.Type == layout.Dir {
		name, err = b.root.Resolve(name)
	}
	if err != nil {
		return failure.Input.Errorf("the base has no place for %s: %w", entry.Path, err)
	}
	uid, gid, err := b.owner(entry.Entry)
	if err != nil {
		return err
	}
	own := bundle.Entry{Entry: entry.Claim(), Role: entry.Role, Template: entry.Template}
	switch inEtc := rootdir.Within(name, "/etc"); {
	case rootdir.Within(name, volatile...), rootdir.Within(name, path.Dir(bootspec.ContentDir)):
		return failure.Input.Errorf("the bundle holds %s, and a disk keeps nothing of yours there; give it another path in the profile's files", entry.Path)
	case entry.Type != layout.Dir && b.root.Lstat(name).IsDir() && !rootdir.Within(name, b.writable...):
		return failure.Input.Errorf("the bundle has a %s at %s, where the base has a directory; give it another path in the profile's files", entry.Type, entry.Path)
	case entry.Type == layout.Dir && b.has(name):
		return failure.Input.Errorf("the bundle has a directory at %s, where the base has a file; give it another path in the profile's files", entry.Path)
	case isArchive(entry):
		own.Entry = layout.Entry{Path: entry.Path, Type: layout.Symlink, Link: relative(dir, contentPath(entry))}
	case rootdir.Within(name, b.writable...), inEtc && b.varies(entry):
	case b.varies(entry) && entry.Type != layout.Dir:
		own.Path = roleDir + name
		if entry.Type == layout.Symlink {
			own.Link = relative(path.Dir(own.Path), path.Join(dir, entry.Link))
		}
		b.put(name, fstree.Symlink(own.Path))
	default:
		b.put(name, b.inode(entry, content, uid, gid))
		if inEtc && entry.Type != layout.Dir {
			b.settings.Baked = append(b.settings.Baked, own)
		}
		return nil
	}
	b.settings.Bundle.Entries = append(b.settings.Bundle.Entries, own)
	return nil
}

// varies reports whether the entry's content depends on the node's role, its identity or its site.
func (b *baker) varies(entry bundle.Entry) bool {
	registries := entry.Path == rke2.RegistriesFile || entry.Path == secretspec.OwnRegistries
	return entry.Role != "" || entry.Template || registries && b.Platform.Sites != nil
}

// inode returns the entry's file. That is a hard link into the content directory if the mode and owner agree.
func (b *baker) inode(entry bundle.Entry, content *fstree.Node, uid, gid uint32) *fstree.Node {
	var node fstree.Node
	switch entry.Type {
	case layout.Dir:
		node = *fstree.Dir(0)
		node.Mode = fs.ModeDir | entry.Mode.FileMode()
	case layout.Symlink:
		node = *fstree.Symlink(entry.Link)
	default:
		node = *content
		node.Mode = entry.Mode.FileMode()
	}
	node.UID, node.GID = uid, gid
	if node.Size == 0 {
		return &node
	}
	if held := b.root.Lstat(contentPath(entry)); held == nil {
		b.put(contentPath(entry), &node)
	} else if held.Mode == node.Mode && held.UID == uid && held.GID == gid {
		return held
	}
	return &node
}

func relative(dir, target string) string {
	link, _ := filepath.Rel(dir, target) // both are absolute
	return link
}
