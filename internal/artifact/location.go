package artifact

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/spec/imageref"
)

// location is where an artifact lies: in a directory, in an export's file, or in a registry.
type location struct {
	file          string
	dir, selector string
	ref           imageref.Reference
}

// locate reads a BUNDLE argument. It never takes a mistyped path for a name on Docker Hub, as container tools would.
func locate(arg string) (location, error) {
	info, err := os.Stat(arg)
	switch {
	case err == nil && info.IsDir():
		return location{dir: arg}, nil
	case arg == "-", err == nil && !info.Mode().IsRegular():
		return location{}, failure.Input.Errorf("%s is a pipe or a device, which only `bundler import` reads; import it, and name the directory", arg)
	case err == nil, export.HasParts(arg):
		return location{file: arg}, nil
	case errors.Is(err, fs.ErrPermission):
		return location{}, failure.Input.Mark(err)
	}
	if dir, selector := cutSelector(arg); selector != "" && userfile.IsDir(dir) {
		return location{dir: dir, selector: selector}, nil
	}
	if first, _, _ := strings.Cut(arg, "/"); namesHost(arg) && !userfile.IsDir(first) {
		ref, err := imageref.Parse(arg)
		return location{ref: ref}, err
	}
	if site.HasExtension(arg) {
		return location{}, refuseSite(arg)
	}
	return location{}, failure.Input.Errorf("no such bundle: %s; give a directory or a file that exists, or a reference with its host, such as registry.example.com/edge:v1", arg)
}

// FilesOf returns the files and directories on this machine that BUNDLE arguments, or locks, may stand for.
func FilesOf(args ...string) (paths []string) {
	for _, arg := range args {
		at, _ := locate(arg)
		switch {
		case arg == "":
		case at.file != "":
			paths = append(paths, export.Files(at.file)...)
		case at.dir != "" && isLayout(at.dir):
			paths = append(paths, oci.LayoutFiles(at.dir)...)
		case at.dir != "":
			for _, kind := range Built {
				paths = append(paths, oci.LayoutFiles(kind.Dir(at.dir))...)
			}
		}
	}
	return paths
}

// cutSelector splits path:tag, path@digest and path:tag@digest, in which the digest wins.
func cutSelector(arg string) (dir, selector string) {
	parent, name := filepath.Split(arg)
	name, digest, pinned := strings.Cut(name, "@sha256:")
	if colon := strings.LastIndex(name, ":"); colon >= 0 {
		name, selector = name[:colon], name[colon+1:]
	}
	if pinned {
		selector = "sha256:" + digest
	}
	return parent + name, selector
}

func namesHost(arg string) bool {
	first, _, ok := strings.Cut(arg, "/")
	return ok && !strings.HasPrefix(first, ".") && (strings.ContainsAny(first, ".:") || first == "localhost")
}

// ParseRef reads a REF argument. The host is never implied, so that nothing is published to Docker Hub by accident.
func ParseRef(arg string) (imageref.Reference, error) {
	ref, err := imageref.Parse(arg)
	if err == nil && !namesHost(strings.TrimPrefix(arg, "oci://")) {
		err = failure.Input.Errorf("%q names no registry; start with its host, as in registry.example.com/edge:v1", arg)
	}
	return ref, err
}

// IsRemote reports whether a BUNDLE argument names a registry. It makes no request.
func IsRemote(arg string) bool {
	at, err := locate(arg)
	return err == nil && at.ref.Registry != ""
}
