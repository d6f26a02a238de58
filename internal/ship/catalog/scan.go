package catalog

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"path"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/pkg/store"
)

const (
	maxDocument = 8 << 20
	// maxDocuments bounds the JSON of one archive; RKE2's largest has less than 1 MiB.
	maxDocuments = 64 << 20
	maxLinks     = 8
)

// member is a file in an archive.
type member struct {
	store.Blob
	// compression is as archive.Suffix names it.
	compression string
}

// contents describes an archive's members, without the bytes of its layers.
type contents struct {
	members map[string]member
	links   map[string]string
	// document returns a member that is JSON.
	document func(store.Blob) ([]byte, error)
	// partial is set if the scan stopped before the end.
	partial bool
}

// find looks up a member and follows links, which `docker save` writes for a layer that occurs twice.
func (c contents) find(name string) (member, bool) {
	name = path.Clean(name)
	for range maxLinks {
		name = cmp.Or(c.links[name], name)
	}
	m, ok := c.members[name]
	return m, ok
}

// decode reads a member into value, which it leaves alone if there is no such member.
func decode[T any](c contents, name string, value *T) error {
	m, ok := c.find(name)
	if !ok {
		return nil
	}
	data, err := c.document(m.Blob)
	if err == nil {
		err = json.Unmarshal(data, value)
	}
	if err != nil {
		return fmt.Errorf("%.100q: %w", name, err)
	}
	return nil
}

// assembled describes an archive whose members are layers of the bundle.
func assembled(ctx context.Context, source oci.Source, members []bundle.TarMember) contents {
	c := contents{members: map[string]member{}, document: func(blob store.Blob) ([]byte, error) {
		return oci.ReadAll(ctx, source, oci.Descriptor{MediaType: bundle.PayloadType, Digest: blob.Digest, Size: blob.Size}, maxDocument)
	}}
	for _, m := range members {
		c.members[m.Name] = member{Blob: store.Blob{Digest: m.Digest, Size: m.Size}}
	}
	return c
}

// scan hashes the members of an archive, and keeps those that are JSON. With a search, which may be nil, it also copies
// the members that this wants, and stops once it has found enough.
func scan(r io.Reader, name string, s *search) (contents, error) {
	documents, room := map[store.Blob][]byte{}, maxDocuments
	c := contents{members: map[string]member{}, links: map[string]string{}, document: func(blob store.Blob) ([]byte, error) {
		if data, ok := documents[blob]; ok {
			return data, nil
		}
		return nil, fmt.Errorf("%s is not JSON of at most %s", blob.Digest, bytesize.Size(maxDocument))
	}}
	buffered := bufio.NewReaderSize(nil, 256<<10)
	err := archive.WalkFile(r, name, archive.Images, func(header *tar.Header, content io.Reader) error {
		switch header.Typeflag {
		case tar.TypeSymlink:
			c.links[header.Name] = path.Join(path.Dir(header.Name), header.Linkname)
		case tar.TypeLink:
			c.links[header.Name] = path.Clean(header.Linkname)
		case tar.TypeReg:
			content, copied := s.copy(header, content)
			buffered.Reset(content)
			m, data, err := identify(buffered, header.Size)
			if err != nil {
				return fmt.Errorf("member %.200q: %w", header.Name, err)
			}
			copied(m.Digest)
			c.members[header.Name] = m
			if data != nil {
				documents[m.Blob] = data
			}
			room -= len(data)
			if room < 0 {
				return fmt.Errorf("more JSON than the limit of %s", bytesize.Size(maxDocuments))
			}
		}
		c.partial = s.enough(c)
		if c.partial {
			return fs.SkipAll
		}
		return nil
	})
	return c, err
}

// identify hashes a member. It also returns the member's bytes if they are a JSON document.
func identify(r *bufio.Reader, size int64) (member, []byte, error) {
	start, err := r.Peek(int(min(size, 64)))
	if err != nil {
		return member{}, nil, err
	}
	compression := archive.Suffix(start)
	start = bytes.TrimSpace(start)
	if size > maxDocument || len(start) > 0 && start[0] != '{' && start[0] != '[' {
		var hasher store.Hasher
		_, err := r.WriteTo(&hasher)
		return member{hasher.Blob(), compression}, nil, err
	}
	data, err := io.ReadAll(r)
	m := member{store.BlobOf(data), compression}
	if !json.Valid(data) {
		data = nil
	}
	return m, data, err
}
