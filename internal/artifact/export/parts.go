package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/pkg/store"
)

// partSet reads the parts as one tar. It keeps them open, so that a later export to the same name does not disturb it.
type partSet struct {
	*partList
	paths []string
	files []*os.File
	// badParts hashes all parts on its first call, so that the user learns at once of every part to copy again.
	badParts func() []string
}

// find locates a part of the list at path. The list may be a symbolic link, or renamed together with its parts.
func (p part) find(path string) string {
	target, err := filepath.EvalSymlinks(path)
	if err != nil || !isLink(path) {
		target = path
	}
	suffix := strings.TrimPrefix(p.name, partName.FindStringSubmatch(p.name)[1])
	listed := filepath.Join(filepath.Dir(target), p.name)
	for _, place := range []string{listed, target + suffix, filepath.Join(filepath.Dir(path), p.name), path + suffix} {
		if _, err := os.Stat(place); err == nil {
			return place
		}
	}
	return listed
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func openParts(ctx context.Context, path string, list *partList) (*partSet, error) {
	s := &partSet{partList: list, files: make([]*os.File, len(list.parts))}
	s.badParts = sync.OnceValue(func() []string { return s.faults(ctx) })
	whole := true
	for i, p := range list.parts {
		s.paths = append(s.paths, p.find(path))
		file, size, err := openRegular(s.paths[i])
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, errors.Join(failure.Input.Mark(err), s.Close())
		}
		s.files[i], whole = file, whole && size == p.Size
	}
	if !whole {
		return nil, errors.Join(s.explain(errors.New("its parts are not all there")), s.Close())
	}
	return s, nil
}

func (s *partSet) faults(ctx context.Context) (faults []string) {
	for i, p := range s.parts {
		path := s.paths[i]
		if s.files[i] == nil {
			faults = append(faults, path+" is missing")
			continue
		}
		got, err := hashFile(ctx, s.files[i], nil)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			faults = append(faults, fmt.Sprintf("%s cannot be read (%v)", path, errors.Unwrap(err)))
		case got.Size != p.Size:
			faults = append(faults, fmt.Sprintf("%s has %d bytes, not %d", path, got.Size, p.Size))
		case got != p.Blob:
			faults = append(faults, path+" is damaged")
		}
	}
	return faults
}

func (s *partSet) explain(damage error) error {
	faults := s.badParts()
	if len(faults) == 0 {
		return fmt.Errorf("%w; every part matches its checksum, so export it again", damage)
	}
	return failure.Verification.Errorf("%w\n  %s\ncarry only these again: %d of %d parts", damage, strings.Join(faults, "\n  "), len(faults), len(s.parts))
}

func (s *partSet) ReadAt(p []byte, offset int64) (read int, err error) {
	for read < len(p) && err == nil {
		if offset >= s.size {
			return read, io.EOF
		}
		i, within := offset/s.partSize, offset%s.partSize
		var n int
		n, err = s.files[i].ReadAt(p[read:read+int(min(int64(len(p)-read), s.parts[i].Size-within))], within)
		read, offset = read+n, offset+int64(n)
	}
	return read, err
}

func (s *partSet) Close() (err error) {
	for _, file := range s.files {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	return err
}

// openRegular refuses a pipe, which would hang the reader.
func openRegular(path string) (*os.File, int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	return file, info.Size(), err
}

func hashFile(ctx context.Context, file *os.File, progress oci.Progress) (store.Blob, error) {
	info, err := file.Stat()
	if err != nil {
		return store.Blob{}, err
	}
	var hasher store.Hasher
	_, err = io.CopyBuffer(io.MultiWriter(&hasher, oci.NewMeter(info.Size(), progress)), stream.Section(ctx, file, info.Size()), make([]byte, stream.Piece))
	return hasher.Blob(), err
}

// IsPart reports whether path is named as a part of a split export.
func IsPart(path string) bool { return partName.MatchString(filepath.Base(path)) }

// CheckPart compares one part with the checksum in its name. That detects damage, but does not authenticate the part.
func CheckPart(ctx context.Context, path string, progress oci.Progress) (store.Blob, error) {
	file, _, err := openRegular(path)
	if err != nil {
		return store.Blob{}, failure.Input.Mark(err)
	}
	defer file.Close()
	blob, err := hashFile(ctx, file, progress)
	if err == nil && !strings.HasSuffix(path, "."+blob.Digest.Short()) {
		err = failure.Verification.Errorf("%s is damaged or cut short: its SHA-256 starts with %s, which differs from the end of its name; carry this part again", path, blob.Digest.Short())
	}
	return blob, err
}

// HasParts reports whether there are parts of a split export named path, even if their list is missing.
func HasParts(path string) bool {
	names, _ := partsIn(filepath.Dir(path), filepath.Base(path))
	return len(names) > 0
}
