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

// imageArchive is a file from which a node imports images.
type imageArchive struct {
	platform *bundle.Platform
	entry    bundle.Entry

	images []Image
	// blobs has the content of each regular member, by name, unless the members are layers of the bundle.
	blobs map[string]store.Blob
}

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

func (a *imageArchive) read(ctx context.Context, source oci.Source) (err error) {
	var held contents
	if len(a.entry.Tar) > 0 {
		held = assembled(ctx, source, a.entry.Tar)
	} else {
		err = a.stream(ctx, func(r io.Reader) (err error) {
			held, err = scan(r, a.entry.Path)
			// A damaged layer shows first as a bad archive. Read on, so that the digest mismatch is reported instead.
			_, damaged := io.Copy(io.Discard, r)
			return cmp.Or(damaged, err)
		})
		if err != nil {
			return err
		}
		a.blobs = map[string]store.Blob{}
		for name, m := range held.members {
			a.blobs[name] = m.Blob
		}
	}
	a.images, err = held.images()
	return err
}

func (a *imageArchive) stream(ctx context.Context, use func(io.Reader) error) error {
	return a.platform.Contents(ctx, []bundle.Entry{a.entry}, func(_ bundle.Entry, r io.Reader) error { return use(r) })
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

// scan hashes every member of an archive, and keeps those that are JSON.
func scan(r io.Reader, name string) (contents, error) {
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
			buffered.Reset(content)
			m, data, err := identify(buffered, header.Size)
			if err != nil {
				return fmt.Errorf("member %.200q: %w", header.Name, err)
			}
			c.members[header.Name] = m
			if data != nil {
				documents[m.Blob] = data
			}
			room -= len(data)
			if room < 0 {
				return fmt.Errorf("more JSON than the limit of %s", bytesize.Size(maxDocuments))
			}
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
