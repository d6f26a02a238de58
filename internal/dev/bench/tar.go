package main

import (
	"archive/tar"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/bundler/bundler/pkg/store"
)

// span is a stretch of a file on this machine.
type span struct {
	File         string
	Offset, Size int64
	// Modified keeps what was packed from one version of the file from being taken for another's.
	Modified int64
}

func spanOf(name string) (span, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return span{}, err
	}
	info, err := os.Stat(name)
	if err != nil {
		return span{}, err
	}
	return span{File: name, Size: info.Size(), Modified: info.ModTime().Unix()}, nil
}

func (s span) writeTo(w io.Writer) error {
	file, err := os.Open(s.File)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.CopyN(w, io.NewSectionReader(file, s.Offset, s.Size), s.Size)
	return err
}

// member is a file in a tar archive. It holds Text, followed by Parts.
type member struct {
	Name  string
	Mode  int64
	Text  string
	Parts []span
}

func text(name, content string) member { return member{Name: name, Mode: 0o644, Text: content} }

func (m member) size() int64 {
	size := int64(len(m.Text))
	for _, part := range m.Parts {
		size += part.Size
	}
	return size
}

// tarFile describes a tar archive in full, without holding its bytes.
type tarFile struct {
	Members []member
	// Time is that of every member, in Unix seconds.
	Time int64
}

func tarOf(members ...member) tarFile { return tarFile{Members: members} }

func (t tarFile) writeTo(w io.Writer) error {
	archive := tar.NewWriter(w)
	for _, m := range t.Members {
		if err := archive.WriteHeader(&tar.Header{Name: m.Name, Mode: m.Mode, Size: m.size(), ModTime: time.Unix(t.Time, 0)}); err != nil {
			return err
		}
		if _, err := io.WriteString(archive, m.Text); err != nil {
			return err
		}
		for _, part := range m.Parts {
			if err := part.writeTo(archive); err != nil {
				return err
			}
		}
	}
	return archive.Close()
}

// size is that of the members' content.
func (t tarFile) size() (size int64) {
	for _, m := range t.Members {
		size += m.size()
	}
	return size
}

// id is the same for equal descriptions.
func (t tarFile) id() store.Digest { return store.BlobOf(fmt.Appendf(nil, "%#v", t)).Digest }

func (t tarFile) blob() (store.Blob, error) {
	var hash store.Hasher
	err := t.writeTo(&hash)
	return hash.Blob(), err
}
