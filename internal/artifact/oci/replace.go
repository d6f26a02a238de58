package oci

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/pkg/store"
)

// annotationOurs marks the index.json of a layout that a Writer made.
const annotationOurs = "bundler.layout.version"

// realPath resolves symbolic links, so that the directory is replaced and not a link to it. It creates dir's parent.
func realPath(dir string) (string, error) {
	if dir == "" {
		return "", errors.New("the directory's name is empty")
	}
	path := filepath.Clean(dir)
	if !filepath.IsAbs(path) {
		// filepath.Abs would start from $PWD, which may contain symbolic links, and then resolve ".." wrongly.
		current, err := syscall.Getwd()
		if err != nil {
			return "", err
		}
		path = filepath.Join(current, path)
	}
	if resolved, err := filepath.EvalSymlinks(path); !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	if err := os.MkdirAll(filepath.Dir(path), dirMode); err != nil {
		return "", err
	}
	parent, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	if target, err := os.Readlink(path); err == nil {
		if !filepath.IsAbs(target) {
			target = filepath.Join(parent, target)
		}
		return realPath(target)
	}
	return filepath.Join(parent, filepath.Base(path)), nil
}

func missingParents(dir string) []string {
	var missing []string
	for dir = filepath.Dir(filepath.Clean(dir)); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, dir)
	}
	return missing
}

// movable reports whether dir can be swapped with a sibling. A mount point or a directory in a read-only parent cannot.
// The current directory must not be, or the user's shell would be left in a deleted one.
func movable(dir string) bool {
	info, err := os.Stat(dir)
	if err != nil {
		return true
	}
	if current, err := os.Stat("."); err == nil && os.SameFile(info, current) {
		return false
	}
	parent, err := os.Stat(filepath.Dir(dir))
	return err == nil && device(parent) == device(info) && !isMountPoint(dir) && unix.Access(filepath.Dir(dir), unix.W_OK) == nil
}

func device(info fs.FileInfo) uint64 {
	return uint64(info.Sys().(*syscall.Stat_t).Dev) //nolint:unconvert // narrower on darwin
}

// lockDestination locks the directory and checks that replacing it loses nothing.
func (w *Writer) lockDestination() (io.Closer, error) {
	lock, err := lockDir(w.dir)
	if err != nil {
		return nil, err
	}
	foreign, err := findForeign(w.dir)
	if err == nil && foreign != "" {
		err = failure.Input.Errorf("the directory holds %s, which would be lost; choose an empty directory, or remove this one", foreign)
		// This is probably a build's output directory. Do not advise removing it, since it may be a delta's base.
		if _, absent := os.Stat(filepath.Join(w.dir, foreign, MarkerFile)); absent == nil {
			err = failure.Input.Errorf("the directory holds a layout in %s; to replace that, name %s, or else choose an empty directory", foreign, filepath.Join(w.dir, foreign))
		}
	}
	if err != nil {
		_ = lock.Close()
		return nil, err
	}
	return lock, nil
}

// findForeign names something in dir that is not part of one bundle, its signatures or its attestations. It opens no
// blob, so that a damaged bundle can be built or pulled again.
func findForeign(dir string) (foreign string, err error) {
	empty := true
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case strings.HasPrefix(name, userfile.TempPrefix), entry.Name() == ".DS_Store", name == "lost+found" && !movable(dir):
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		case !belongsInLayout(name, entry):
			foreign = name
			return fs.SkipAll
		}
		empty = false
		return nil
	})
	if err != nil || foreign != "" || empty {
		return foreign, err
	}
	return foreignInIndex(dir), nil
}

func belongsInLayout(name string, entry fs.DirEntry) bool {
	if entry.IsDir() {
		return name == blobsDir || name == filepath.Dir(blobsDir)
	}
	digits, isBlob := strings.CutPrefix(name, blobsDir+"/")
	_, err := store.ParseDigest("sha256:" + digits)
	return entry.Type().IsRegular() && (name == IndexFile || name == MarkerFile || isBlob && err == nil)
}

// foreignInIndex names something in dir's index.json that a Writer would not have listed.
func foreignInIndex(dir string) string {
	index, err := dirMedium(dir).view().index()
	if err != nil {
		return "an OCI layout whose index.json is missing or damaged"
	}
	if index.Annotations[annotationOurs] == "" {
		return "an OCI layout that bundler did not write"
	}
	bundles := 0
	for _, d := range index.Manifests {
		tag := d.Annotations[AnnotationRefName]
		switch {
		case tag == "" && isSigstore(d.ArtifactType):
		case strings.HasPrefix(tag, "sha256-") && (strings.HasSuffix(tag, ".sig") || strings.HasSuffix(tag, ".att")):
		case tag == DefaultTag && bundles == 0:
			bundles++
		default:
			return fmt.Sprintf("%s beside the bundle", d.describeBy(AnnotationRefName))
		}
	}
	return ""
}
