package export

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// member is where a file's content lies in the tar.
type member struct {
	name         string
	offset, size int64
}

// scanner reads a tar. If its first member is a note, it checks the other members against the note's list.
type scanner struct {
	*tar.Reader
	in    *cursor
	count int
	note  *note
	// due lists the members that are still to come.
	due []string
}

func newScanner(r io.Reader) *scanner {
	in := &cursor{r: r}
	return &scanner{Reader: tar.NewReader(in), in: in}
}

var errCut = errors.New("it is cut short")

// next returns the next regular file other than the note. It returns io.EOF only if the tar is complete.
func (s *scanner) next() (member, error) {
	for {
		header, err := s.Next()
		switch {
		case errors.Is(err, io.EOF):
			return member{}, s.end()
		case errors.Is(err, io.ErrUnexpectedEOF):
			return member{}, errCut
		case errors.Is(err, tar.ErrHeader):
			return member{}, fmt.Errorf("the tar header before byte %d is not valid", s.in.offset)
		case err != nil:
			return member{}, err
		}
		s.count++
		if s.count > maxMembers {
			return member{}, failure.Input.Errorf("it has more than %d members, the limit", maxMembers)
		}
		m := member{name: path.Clean(header.Name), offset: s.in.offset, size: header.Size}
		s.in.blankFrom = m.offset + m.size
		s.in.blankTo = s.in.blankFrom + padding(m.size)
		switch {
		case header.Typeflag != tar.TypeReg:
		case m.name == noteFile && s.count == 1:
			if err := s.readNote(m); err != nil {
				return member{}, err
			}
		case s.note == nil:
			return m, nil
		case len(s.due) == 0 || s.due[0] != m.name:
			return member{}, fmt.Errorf("%.200q is not the next member that %s lists", m.name, noteFile)
		default:
			s.due = s.due[1:]
			return m, nil
		}
	}
}

func (s *scanner) readNote(m member) error {
	data, err := s.content(m, maxNote)
	if err != nil {
		return err
	}
	if s.note, err = decodeNote(data); err != nil {
		return err
	}
	s.due = []string{oci.MarkerFile, oci.IndexFile}
	for _, digest := range slices.Concat(s.note.Head, s.note.Layers) {
		s.due = append(s.due, oci.BlobName(digest))
	}
	if s.note.Patch != nil {
		s.due = append(s.due, patchFile)
	}
	return nil
}

// content reads the current member. It verifies oci-layout and index.json, which the artifact's digest does not cover.
func (s *scanner) content(m member, limit int64) ([]byte, error) {
	if m.size > limit {
		return nil, fmt.Errorf("%.200q has %d bytes, over the limit of %d", m.name, m.size, limit)
	}
	data, err := io.ReadAll(s)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errCut
	case err != nil || s.note == nil:
	case m.name == oci.MarkerFile && string(data) != oci.Marker, m.name == oci.IndexFile && store.BlobOf(data).Digest != s.note.Index:
		err = fmt.Errorf("%s has changed since it was exported", m.name)
	}
	return data, err
}

// end checks that the tar is complete and that only zeros follow, with which tar and dd pad their last block.
func (s *scanner) end() error {
	if s.note == nil {
		return io.EOF
	}
	if len(s.due) > 0 || s.in.offset < s.in.blankTo+trailer {
		return errCut
	}
	s.in.blankTo = 1<<63 - 1
	if _, err := io.Copy(io.Discard, s.in); err != nil {
		return err
	}
	return io.EOF
}

// cursor tracks the offset in a tar, and fails if the padding between blankFrom and blankTo is not all zeros.
type cursor struct {
	r                  io.Reader
	offset             int64
	blankFrom, blankTo int64
}

func (c *cursor) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	from, to := max(c.blankFrom-c.offset, 0), min(c.blankTo-c.offset, int64(n))
	if from < to && len(bytes.TrimLeft(p[from:to], "\x00")) > 0 {
		return 0, fmt.Errorf("the padding after byte %d is not all zeros", c.blankFrom)
	}
	c.offset += int64(n)
	return n, err
}

// Seek lets archive/tar skip content, except in a pipe.
func (c *cursor) Seek(offset int64, whence int) (int64, error) {
	section, ok := c.r.(*io.SectionReader)
	if !ok {
		return 0, errors.ErrUnsupported
	}
	at, err := section.Seek(offset, whence)
	if err == nil {
		c.offset = at
	}
	return at, err
}
