package rpmrepo

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/rpm"
	"github.com/bundler/bundler/pkg/store"
)

// Repository returns every file of a repository by its relative path: each
// package as name-version-release.arch.rpm, and repodata. With a nil key
// there is no repodata/repomd.xml.asc.
func Repository(packages [][]byte, key *Key) (map[string][]byte, error) {
	files := map[string][]byte{}
	described := map[string]rpm.Package{}
	for i, data := range packages {
		pkg, err := rpm.ReadHeader(bytes.NewReader(data))
		if err != nil {
			return nil, fmt.Errorf("package %d: %w", i+1, err)
		}
		pkg = pkg.Stored(store.BlobOf(data))
		if files[pkg.Location] != nil {
			return nil, fmt.Errorf("two packages would both be %s", pkg.Location)
		}
		files[pkg.Location], described[pkg.Location] = data, pkg
	}
	sorted := slices.SortedFunc(maps.Values(described), func(a, b rpm.Package) int { return strings.Compare(a.Location, b.Location) })

	metadata, err := rpm.FullRepodata(sorted)
	if err != nil {
		return nil, err
	}
	maps.Copy(files, metadata)
	if key != nil {
		signature, err := key.Sign(files[rpm.RepomdPath])
		if err != nil {
			return nil, err
		}
		files["repodata/repomd.xml.asc"] = signature
	}
	return files, nil
}
