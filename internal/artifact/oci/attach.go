package oci

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
)

// Attach implements Signable. index.json is replaced last, atomically and under
// a lock, so that signatures added at the same time are all kept.
func (l *Layout) Attach(_ context.Context, s Signature) error {
	if err := l.attach(s); err != nil {
		return failure.Input.Mark(fmt.Errorf("adding a signature to %s: %w", l.dir, err))
	}
	return nil
}

func (l *Layout) attach(s Signature) error {
	lock, err := lockDir(l.dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	removeTempFiles(l.dir)
	index, err := l.index()
	if err != nil {
		return err
	}
	if _, err := os.Lstat(BlobPath(l.dir, s.Subject.Digest)); err != nil {
		return fmt.Errorf("it no longer holds %s: %w", s.Subject.Digest, err)
	}
	if slices.ContainsFunc(index.Manifests, func(d Descriptor) bool { return d.Digest == s.Manifest.Digest }) {
		return nil
	}
	scratch, err := NewScratch(l.dir)
	if err != nil {
		return err
	}
	defer scratch.Close()
	access, _ := blobAccess(l.dir)
	for _, c := range s.contents() {
		if err := scratch.writeFile(BlobPath(l.dir, c.Digest), blobMode, bytes.NewReader(c.Data)); err != nil {
			return err
		}
		if err := access.Apply(BlobPath(l.dir, c.Digest)); err != nil {
			return err
		}
	}
	if err := userfile.Sync(filepath.Join(l.dir, blobsDir)); err != nil {
		return err
	}
	var old json.RawMessage
	if err := readMetadata(dirMedium(l.dir), IndexFile, &old); err != nil {
		return err
	}
	updated, err := AppendToIndex(old, s.Manifest.Descriptor)
	if err != nil {
		return err
	}
	if err := scratch.writeFile(filepath.Join(l.dir, IndexFile), fileMode, bytes.NewReader(updated)); err != nil {
		return err
	}
	return userfile.Sync(l.dir)
}

func (s Signature) contents() []Content { return append(slices.Clone(s.Blobs), s.Manifest) }

// AppendToIndex adds entries to an encoded index. It keeps the fields that other tools wrote, even unknown ones.
func AppendToIndex(index []byte, entries ...Descriptor) ([]byte, error) {
	var fields map[string]json.RawMessage
	var manifests []json.RawMessage
	err := json.Unmarshal(index, &fields)
	if err == nil && fields["manifests"] != nil {
		err = json.Unmarshal(fields["manifests"], &manifests)
	}
	if err != nil || fields == nil {
		return nil, failure.Verification.Errorf("not an OCI index: %.80q", index)
	}
	for _, d := range entries {
		entry, err := json.Marshal(d)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, entry)
	}
	if fields["manifests"], err = json.Marshal(manifests); err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}
