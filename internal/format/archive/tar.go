package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// Limits bound an archive. They are checked against headers, so a decompression bomb is refused before it expands.
type Limits struct {
	Members int
	Bytes   int64
}

// Programs limits an archive of executables. Upstream's have about 20 members and 200 MiB.
var Programs = Limits{Members: 20_000, Bytes: 4 << 30}

const (
	// maxPadding bounds the zeros that tar writes after the last member.
	maxPadding = 16 << 20
	// Names are limited because callers keep them all in memory, and long ones compress to almost nothing.
	maxName  = 4095
	maxNames = 64 << 20
)

// Walk calls visit for each member of an uncompressed tar, with Name cleaned, and refuses a name that escapes the
// archive. visit may return fs.SkipAll to stop. Otherwise r is read to its end, so that a decompressor verifies its
// checksum.
func Walk(r io.Reader, limits Limits, visit func(*tar.Header, io.Reader) error) error {
	return walk(r, limits, func(header *tar.Header, _ string, content io.Reader) error { return visit(header, content) })
}

// walk is Walk that also passes each name as it is stored.
func walk(r io.Reader, limits Limits, visit func(header *tar.Header, rawName string, content io.Reader) error) error {
	members := tar.NewReader(r)
	remaining, names := limits, 0
	for {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			if _, err = io.Copy(io.Discard, io.LimitReader(r, maxPadding)); err == nil {
				return nil
			}
		}
		if err != nil {
			return fmt.Errorf("not a whole tar archive: %w", err)
		}
		remaining.Members--
		remaining.Bytes -= max(header.Size, 0) // archive/tar lets a directory or a link claim a negative size
		names += len(header.Name) + len(header.Linkname)
		switch {
		case remaining.Members < 0:
			return fmt.Errorf("more members than the limit of %d", limits.Members)
		case max(len(header.Name), len(header.Linkname)) > maxName:
			return fmt.Errorf("member %.200q has a name or a link longer than the limit of %d bytes", header.Name, maxName)
		case names > maxNames:
			return fmt.Errorf("its names take more than the limit of %s", bytesize.Size(maxNames))
		case remaining.Bytes < 0:
			return fmt.Errorf("unpacks to more than the limit of %s", bytesize.Size(limits.Bytes))
		}
		name := path.Clean(header.Name)
		if name == "." || header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		if !fs.ValidPath(name) {
			return fmt.Errorf("member %.200q would be written outside the archive's directory", header.Name)
		}
		rawName := header.Name
		header.Name = name
		if err := visit(header, rawName, members); errors.Is(err, fs.SkipAll) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// WalkFile is Walk for a tar that is compressed according to the suffix of name.
func WalkFile(r io.Reader, name string, limits Limits, visit func(*tar.Header, io.Reader) error) error {
	plain, err := Decompress(r, name)
	if err != nil {
		return fmt.Errorf("not compressed as its name says: %w", err)
	}
	defer plain.Close()
	return Walk(plain, limits, visit)
}

// Program is a member of an archive of programs.
type Program struct {
	layout.Entry
	// Arch is "" for anything but an ELF file.
	Arch rke2.Arch
}

// List returns the files and symlinks in an archive of programs, with relative paths. It drops owners and all
// permissions except execute, since upstream has shipped archives with those of its build machine.
func List(r io.Reader, name string) ([]Program, error) {
	var entries []Program
	seen := map[string]bool{}
	var tree layout.Tree
	err := WalkFile(r, name, Programs, func(header *tar.Header, content io.Reader) error {
		var entry Program
		switch header.Typeflag {
		case tar.TypeDir:
			return nil
		case tar.TypeReg, tar.TypeGNUSparse:
			var hasher store.Hasher
			arch, err := rke2.ArchOfProgram(io.TeeReader(content, &hasher))
			if err == nil {
				_, err = io.Copy(&hasher, content)
			}
			if err != nil {
				return fmt.Errorf("member %s: %w", header.Name, err)
			}
			entry = Program{layout.NewFile(header.Name, 0o644, hasher.Blob()), arch}
			if header.Mode&0o111 != 0 {
				entry.Mode = 0o755
			}
		case tar.TypeSymlink, tar.TypeLink:
			link, err := linkTarget(header)
			if err != nil {
				return err
			}
			entry.Entry = layout.Entry{Path: header.Name, Type: layout.Symlink, Link: link}
		default:
			return fmt.Errorf("member %.200q is a device or a pipe, not a file", header.Name)
		}
		if seen[entry.Path] {
			return fmt.Errorf("member %.200q appears twice", entry.Path)
		}
		seen[entry.Path] = true
		entries = append(entries, entry)
		// Tree.Add refuses a member beneath a symlink, through which it could escape the directory.
		entry.Path = "/" + entry.Path
		return tree.Add(fmt.Sprintf("member %.200q", header.Name), entry.Entry)
	})
	return entries, err
}

// linkTarget returns the target of a hard or symbolic link as a relative symlink, and refuses one that escapes.
func linkTarget(header *tar.Header) (string, error) {
	link := path.Clean(header.Linkname)
	if header.Typeflag == tar.TypeLink && !path.IsAbs(link) {
		link = strings.Repeat("../", strings.Count(header.Name, "/")) + link
	}
	if path.IsAbs(link) || !fs.ValidPath(path.Join(path.Dir(header.Name), link)) {
		return "", fmt.Errorf("member %.200q links to %.200q, outside the archive's directory", header.Name, header.Linkname)
	}
	return link, nil
}
