package packages

import (
	"archive/tar"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem"
	"github.com/diskfs/go-diskfs/filesystem/squashfs"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// update lists the packages in each root filesystem.
func (s *Scanner) update(ctx context.Context, a artifact.Artifact, only rke2.Arch) (docs []Document, _ error) {
	u, err := a.Update()
	if err != nil {
		return nil, err
	}
	for _, arch := range chosen(u.Arches(), only) {
		platform, err := u.Platform(ctx, arch)
		if err != nil {
			return nil, err
		}
		// The root's hash is only a claim until a node checks it, but the chunks are verified as they are read.
		var chunks store.Hasher
		for _, chunk := range platform.Chunks() {
			fmt.Fprintln(&chunks, chunk.Digest)
		}
		about := cdx.Component{Type: cdx.ComponentTypeOS, Name: platform.Name, Version: string(platform.Root.Hash)}
		doc, err := s.files(ctx, KindRoot, arch, about, chunks.Blob().Digest, func(files *tar.Writer) error { return s.addRoot(ctx, files, platform) })
		if err != nil {
			return nil, err
		}
		docs = append(docs, doc)
	}
	return docs, nil
}

func (s *Scanner) addRoot(ctx context.Context, files *tar.Writer, platform *update.Platform) error {
	image, err := os.Create(filepath.Join(s.work.Dir, "root"))
	if err != nil {
		return err
	}
	defer func() { _, _ = image.Close(), os.Remove(image.Name()) }() // what is left goes with the scratch directory
	if err := platform.WriteRoot(ctx, image); err != nil {
		return err
	}
	root, err := squashfs.Read(file.New(image, true), platform.Root.TreeOffset(), 0, 0)
	if err != nil {
		return failure.Verification.Errorf("the root filesystem for %s cannot be read: %w", platform.Arch, err)
	}
	return rootWalk{ctx, root, files}.dir("/", 0)
}

type rootWalk struct {
	ctx   context.Context
	root  *squashfs.FileSystem
	files *tar.Writer
}

// rootEntry is what go-diskfs lists a directory as.
type rootEntry interface {
	fs.FileInfo
	Readlink() (string, error)
	Open() (filesystem.File, error)
}

// dir adds the files and links below a directory. Of the bundle's content it adds only the programs: the rest is
// chiefly archives of images, which have documents of their own.
func (w rootWalk) dir(name string, depth int) error {
	if depth > fstree.MaxDepth {
		return failure.Verification.Errorf("the root filesystem is nested more than %d deep", fstree.MaxDepth)
	}
	listed, err := w.root.ReadDir(path.Join(".", name))
	if err != nil {
		return failure.Verification.Errorf("the root filesystem's directory %.200q cannot be read: %w", name, err)
	}
	for _, each := range listed {
		entry := each.(rootEntry)
		switch inner, mode := path.Join(name, entry.Name()), entry.Mode(); {
		case mode.IsDir():
			err = w.dir(inner, depth+1)
		case mode.Type() == fs.ModeSymlink:
			err = w.link(inner, entry)
		case mode.IsRegular() && (name != bootspec.ContentDir || mode&0o111 != 0):
			err = w.file(inner, entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w rootWalk) link(name string, entry rootEntry) error {
	target, err := entry.Readlink()
	if err != nil {
		return err
	}
	return w.files.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "." + name, Linkname: target})
}

func (w rootWalk) file(name string, entry rootEntry) error {
	content, err := entry.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	return addFile(w.files, name, int64(entry.Mode().Perm()), entry.Size(), stream.Reader(w.ctx, content))
}
