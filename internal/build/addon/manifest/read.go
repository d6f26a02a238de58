package manifest

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
)

const (
	maxEntries = 10_000 // files and directories, whether manifests or not
	maxBytes   = 64 << 20
)

// Read returns the objects in a file, or in all manifests below a directory, sorted by path.
func Read(from profile.Path) ([]kube.Object, error) {
	s := scan{root: from}
	if err := s.visit(from, nil); err != nil {
		return nil, err
	}
	slices.SortFunc(s.files, func(a, b profile.Path) int { return strings.Compare(a.Name, b.Name) })
	var objects []kube.Object
	for _, file := range s.files {
		data, err := os.ReadFile(file.Host)
		if err != nil {
			return nil, unreadable(file, err)
		}
		parsed, err := kube.Parse(file.Name, data)
		if err != nil {
			return nil, failure.Input.Mark(err)
		}
		objects = append(objects, parsed...)
	}
	if len(objects) == 0 {
		return nil, failure.Input.Errorf("%s holds no Kubernetes objects; name a manifest, or a directory of .yaml, .yml or .json files", from.Name)
	}
	return objects, nil
}

type scan struct {
	root    profile.Path
	files   []profile.Path
	entries int
	bytes   int64
}

func (s *scan) visit(at profile.Path, parents []fs.FileInfo) error {
	s.entries++
	if s.entries > maxEntries {
		return failure.Input.Errorf("%s holds more than %d files and directories; name the directory that holds only the manifests", s.root.Name, maxEntries)
	}
	// A broken link is an error under any name, because it may have pointed to a directory of manifests.
	info, err := os.Stat(at.Host)
	if err != nil {
		return unreadable(at, err)
	}
	if info.IsDir() {
		return s.dir(at, info, parents)
	}
	if err := checkName(at); err != nil {
		return err
	}
	if len(parents) > 0 && !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(at.Name))) {
		return nil
	}
	if !info.Mode().IsRegular() {
		return failure.Input.Errorf("%s is not a regular file; save the manifest in one", at.Name)
	}
	s.bytes += info.Size()
	if s.bytes > maxBytes {
		return failure.Input.Errorf("%s holds more than %s of manifests; split it among add-ons", s.root.Name, bytesize.Size(maxBytes))
	}
	s.files = append(s.files, at)
	return nil
}

func (s *scan) dir(at profile.Path, info fs.FileInfo, parents []fs.FileInfo) error {
	if slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }) {
		return nil
	}
	entries, err := os.ReadDir(at.Host)
	if err != nil {
		return unreadable(at, err)
	}
	parents = append(parents, info)
	for _, entry := range entries {
		if name := entry.Name(); !strings.HasPrefix(name, ".") {
			if err := s.visit(profile.Path{Host: filepath.Join(at.Host, name), Name: path.Join(at.Name, name)}, parents); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkName rejects the files of Helm and Kustomize, which mean something else when they are applied directly.
func checkName(file profile.Path) error {
	switch name := path.Base(file.Name); {
	case name == "Chart.yaml":
		return failure.Input.Errorf("%s makes its directory a Helm chart; give the directory as chart, not as manifests", file.Name)
	case slices.Contains([]string{"kustomization.yaml", "kustomization.yml", "kustomization"}, strings.ToLower(name)):
		return failure.Input.Errorf("%s is for Kustomize, which RKE2 does not run; save the output of `kustomize build` and name that file", file.Name)
	}
	return nil
}

func unreadable(file profile.Path, err error) error {
	if onHost, ok := errors.AsType[*fs.PathError](err); ok {
		err = onHost.Err
	}
	if target, notLink := os.Readlink(file.Host); notLink == nil {
		return failure.Input.Errorf("%s is a link to %s: %w; repair or remove it", file.Name, target, err)
	}
	return failure.Input.Errorf("cannot read %s: %w", file.Name, err)
}
