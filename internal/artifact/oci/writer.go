package oci

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/pkg/store"
)

// Writer stages a layout in a hidden directory, and then replaces the destination with it. Until Commit or Abort, its
// other methods may be called concurrently.
type Writer struct {
	dir string
	// work holds the new layout. It is nil once the Writer has finished.
	work *Scratch
	// made lists the directories that were created for dir, deepest first, for Abort to remove.
	made []string
	// umasked is the permissions that the umask gives a new directory.
	umasked userfile.Access

	// keepBlobs names the blobs of the layout, once it is prepared.
	keepBlobs map[string]bool
	// destination is the lock on dir, from Publish on.
	destination io.Closer
	// merged says that Publish left the old blobs in dir, beside the new ones.
	merged bool

	mu sync.Mutex
	// inPlace holds the sizes of the blobs that Keep left in dir, by file name.
	inPlace map[string]int64
	// linked has the store of each blob that dir already holds as a hard link, by file name. They are among inPlace.
	linked  map[string]*store.Store
	linkers map[*store.Store]*store.Linker
}

// NewWriter prepares to write dir, which must be absent, empty, or a layout
// that a Writer made. Call Abort when done; after Commit it does nothing.
func NewWriter(dir string) (*Writer, error) {
	w := &Writer{
		inPlace: map[string]int64{}, linked: map[string]*store.Store{}, linkers: map[*store.Store]*store.Linker{},
		made: missingParents(dir),
	}
	if err := w.start(dir); err != nil {
		w.Abort()
		return nil, failure.Input.Errorf("cannot write a bundle to %s: %w", dir, err)
	}
	return w, nil
}

func (w *Writer) start(dir string) (err error) {
	if w.dir, err = realPath(dir); err != nil {
		return err
	}
	switch lock, err := w.lockDestination(); {
	case err == nil:
		_ = lock.Close()
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	parent := filepath.Dir(w.dir)
	removeLeftovers(parent)
	removeLeftovers(w.dir)
	if !movable(w.dir) {
		parent = w.dir
	}
	if w.work, err = NewScratch(parent); err != nil {
		return err
	}
	err = w.shareGroup()
	if err == nil {
		err = os.MkdirAll(filepath.Join(w.work.Dir, blobsDir), dirMode)
	}
	w.umasked, _ = userfile.AccessOf(filepath.Join(w.work.Dir, blobsDir))
	return err
}

// Put adds data.
func (w *Writer) Put(mediaType string, data []byte) (Descriptor, error) {
	d := Describe(mediaType, data)
	return d, w.Add(d.Digest, bytes.NewReader(data))
}

// PutJSON adds value as JSON. limit is the most that readers accept, so that no build writes what a site would refuse.
func (w *Writer) PutJSON(mediaType string, value any, limit int) (Descriptor, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return Descriptor{}, err
	}
	if len(data) > limit {
		return Descriptor{}, failure.Input.Errorf("the build has too many parts: its %s has %d bytes, over the limit of %d; split the profile", mediaType, len(data), limit)
	}
	return w.Put(mediaType, data)
}

// PutAll adds each of contents, such as the manifests of a Graph.
func (w *Writer) PutAll(contents []Content) error {
	for _, c := range contents {
		if _, err := w.Put(c.MediaType, c.Data); err != nil {
			return err
		}
	}
	return nil
}

// Add adds the blob d. verified must fail if its content is not d, as a reader from Source.Open does.
func (w *Writer) Add(d store.Digest, verified io.Reader) error {
	return w.work.writeFile(BlobPath(w.work.Dir, d), blobMode, verified)
}

// PutSignature adds s and returns its descriptor, for Commit.
func (w *Writer) PutSignature(s Signature) (Descriptor, error) {
	return s.Manifest.Descriptor, w.PutAll(s.contents())
}

// Commit runs Prepare, Publish and Finish, for a layout that need not change together with other outputs.
func (w *Writer) Commit(root Descriptor, signatures []Descriptor) error {
	defer w.Abort()
	err := w.Prepare(root, signatures)
	if err == nil {
		err = userfile.Together(w.Publish)
	}
	if err != nil {
		return err
	}
	return w.Finish()
}

// Prepare writes the index of root and its signatures, so that Publish has only renames left to do. It fails if a blob
// that they refer to was not added, and drops all other blobs, so that VerifyContent covers every file.
func (w *Writer) Prepare(root Descriptor, signatures []Descriptor) (err error) {
	if w.work == nil {
		return fmt.Errorf("the writer of %s is already finished", w.dir)
	}
	w.keepBlobs, err = w.seal(root, signatures)
	if err == nil {
		err = w.inheritAccess()
	}
	return w.describe(err)
}

// seal completes and syncs the work directory, and returns the file names of its blobs.
func (w *Writer) seal(root Descriptor, signatures []Descriptor) (map[string]bool, error) {
	graph, err := Walk(context.Background(), dirMedium(w.work.Dir).view(), append([]Descriptor{root}, signatures...)...)
	if err != nil {
		return nil, err
	}
	keep := map[string]bool{}
	var added []string
	for _, d := range graph.Blobs {
		keep[d.Digest.Hex()] = true
		if size, ok := w.inPlace[d.Digest.Hex()]; ok && size == d.Size {
			continue
		}
		path := BlobPath(w.work.Dir, d.Digest)
		if info, err := os.Lstat(path); err != nil || info.Size() != d.Size {
			return nil, failure.Verification.Errorf("%s, of %d bytes, is referred to but was not added", d.Name(), d.Size)
		}
		added = append(added, path)
	}
	if err := syncAll(added); err != nil {
		return nil, err
	}
	if err := w.relinkUnlessHeld(root); err != nil {
		return nil, err
	}
	for _, m := range graph.Manifests {
		keep[m.Digest.Hex()] = true
	}
	index, err := graph.LayoutIndex(root, signatures)
	if err != nil {
		return nil, err
	}
	if err := prune(w.work.Dir, keep); err != nil {
		return nil, err
	}
	return keep, w.writeMetadata(w.work.Dir, index)
}

// LayoutIndex returns the index.json that lists root, tagged latest, and what is attached to it, which g must hold.
func (g Graph) LayoutIndex(root Descriptor, signatures []Descriptor) (Index, error) {
	var entries []Descriptor
	for _, m := range g.Manifests {
		if !slices.ContainsFunc(signatures, func(d Descriptor) bool { return d.Digest == m.Digest }) {
			continue
		}
		s, ok := m.AttachedTo(root.Digest)
		if !ok {
			return Index{}, failure.Verification.Errorf("%s is neither a signature nor an attestation of %s", m.Digest, root.Digest)
		}
		if s.Tag != "" {
			s.Annotations = map[string]string{AnnotationRefName: s.Tag}
		}
		entries = append(entries, s.Descriptor)
	}
	slices.SortFunc(entries, func(a, b Descriptor) int { return strings.Compare(string(a.Digest), string(b.Digest)) })
	root.Annotations = map[string]string{AnnotationRefName: DefaultTag}
	return ourIndex(append([]Descriptor{root}, entries...)), nil
}

func ourIndex(entries []Descriptor) Index {
	return Index{SchemaVersion: 2, MediaType: MediaTypeIndex, Manifests: entries, Annotations: map[string]string{annotationOurs: "1"}}
}

// writeMetadata writes the index.json and oci-layout files of a layout.
func (w *Writer) writeMetadata(layout string, listed Index) error {
	index, err := json.Marshal(listed)
	if err != nil {
		return err
	}
	if err := w.work.writeFile(filepath.Join(layout, IndexFile), fileMode, bytes.NewReader(index)); err != nil {
		return err
	}
	if err := w.work.writeFile(filepath.Join(layout, MarkerFile), fileMode, strings.NewReader(Marker)); err != nil {
		return err
	}
	return userfile.Sync(layout)
}

// prune removes the blobs of a layout that are not in keep, and syncs their directory.
func prune(layout string, keep map[string]bool) error {
	dir := filepath.Join(layout, blobsDir)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !keep[entry.Name()] {
			if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return userfile.Sync(dir)
}

// Abort discards whatever was not committed.
func (w *Writer) Abort() {
	if w.work == nil {
		return
	}
	// The next writer cleans up whatever cannot be removed here.
	_ = w.work.Close()
	w.work = nil
	if w.destination != nil {
		_ = w.destination.Close()
	}
	for _, dir := range w.made {
		// This fails, as it should, once the directory holds a bundle or anything else.
		_ = syscall.Rmdir(dir)
	}
}
