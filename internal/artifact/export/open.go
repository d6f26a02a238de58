package export

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
)

type kind int

const (
	other kind = iota
	tarFile
	listFile
)

// sniff tells a tar from a list of parts, and returns a list's text. It accepts either of two signs of each kind, so
// that a file with one damaged byte is still recognised and reported as damaged.
func sniff(file io.ReaderAt, size int64) (kind, []byte) {
	var head [block]byte
	_, _ = file.ReadAt(head[:], 0)
	if bytes.HasPrefix(head[:], []byte(noteFile)) || bytes.HasPrefix(head[257:], []byte("ustar")) {
		return tarFile, nil
	}
	if size <= maxList {
		text, _ := io.ReadAll(textfile.Reader(io.NewSectionReader(file, 0, size)))
		if bytes.HasPrefix(text, []byte(listMagic)) || bytes.Contains(text[max(0, len(text)-40):], []byte(listEnd)) {
			return listFile, text
		}
	}
	return other, nil
}

// Is reports whether path is a tar or a list of parts. It may yet be damaged, or a tar of something else.
func Is(path string) bool {
	file, size, err := openRegular(path)
	if err != nil {
		return false
	}
	defer file.Close()
	found, _ := sniff(file, size)
	return found != other
}

// Open opens an export, or any tar of an OCI layout, in place. Blobs are verified later, as they are read.
func Open(ctx context.Context, path string) (*Export, error) {
	if match := partName.FindStringSubmatch(filepath.Base(path)); match != nil {
		return nil, failure.Input.Errorf("%s is one part of an export; name the whole, %s", path, filepath.Join(filepath.Dir(path), match[1]))
	}
	file, size, err := openRegular(path)
	if errors.Is(err, fs.ErrNotExist) && HasParts(path) {
		return nil, failure.Input.Errorf("the parts of %[1]s are here, but %[1]s itself, the small file that lists them, is not; copy it too, or join the parts with cat, in the order of their names", path)
	} else if err != nil {
		return nil, failure.Input.Mark(err)
	}
	found, text := sniff(file, size)
	if found == tarFile {
		return openTar(&archive{path: path, content: file, explain: copyAgain}, size)
	}
	_ = file.Close()
	if found == other {
		return nil, failure.Input.Errorf("%s is a file, but not one from `bundler export`; if it was compressed, unpack it. A build's bundle is a directory, such as dist/NAME/oci", path)
	}
	list, err := decodeList(text)
	if err != nil {
		return nil, damaged(path, copyAgain, err)
	}
	parts, err := openParts(ctx, path, list)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return openTar(&archive{path: path, content: parts, explain: parts.explain}, list.size)
}

func copyAgain(damage error) error { return fmt.Errorf("%w; copy the export again", damage) }

func damaged(path string, explain func(error) error, err error) error {
	if _, refused := failure.KindOf(err); refused {
		return fmt.Errorf("%s: %w", path, err)
	}
	return explain(failure.Verification.Errorf("%s is damaged: %w", path, err))
}

func openTar(a *archive, size int64) (*Export, error) {
	a.members = map[string]member{}
	s := newScanner(io.NewSectionReader(a.content, 0, size))
	for {
		m, err := s.next()
		if err == nil && (m.name == oci.MarkerFile || m.name == oci.IndexFile) {
			_, err = s.content(m, maxNote)
		}
		if errors.Is(err, io.EOF) {
			return newExport(a, s.note)
		} else if err != nil {
			return nil, errors.Join(damaged(a.path, a.explain, err), a.content.Close())
		}
		a.members[m.name] = m
	}
}

type content interface {
	io.ReaderAt
	io.Closer
}

// archive is the oci.Medium of a tar.
type archive struct {
	path    string
	content content
	members map[string]member
	explain func(error) error
}

func (a *archive) Open(name string) (oci.Section, int64, error) {
	m, ok := a.members[name]
	if !ok {
		return nil, 0, fmt.Errorf("it holds no %s: %w", name, fs.ErrNotExist)
	}
	return section{io.NewSectionReader(a.content, m.offset, m.size)}, m.size, nil
}

func (a *archive) Name(name string) string {
	if name == "" {
		return a.path
	}
	return a.path + ": " + name
}

func (a *archive) Explain(damage error) error { return a.explain(damage) }

type section struct{ *io.SectionReader }

func (section) Close() error { return nil }
