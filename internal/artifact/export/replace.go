package export

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/userfile"
)

// Objection says why the file at path must not be overwritten, or returns "" for an export, even a damaged one.
func Objection(path string) string {
	file, size, err := openRegular(path)
	if err != nil {
		return "cannot be read"
	}
	defer file.Close()
	found, text := sniff(file, size)
	if found == listFile && bytes.HasPrefix(text, []byte(listMagic)) {
		return ""
	}
	members := tar.NewReader(file)
	first, err := members.Next()
	if err != nil || first.Name != noteFile {
		return "is not an export"
	}
	for range maxMembers {
		member, err := members.Next()
		if err != nil {
			break
		}
		if !slices.Contains([]string{oci.MarkerFile, oci.IndexFile, patchFile}, member.Name) && !strings.HasPrefix(member.Name, oci.BlobName("")) {
			return "holds more than an export"
		}
	}
	return ""
}

// Files returns the paths that make up the export at path: itself, and any parts that it lists.
func Files(path string) []string { return append([]string{path}, listedParts(path)...) }

// listedParts returns the paths of the parts, if path is a valid list of them.
func listedParts(path string) []string {
	file, size, err := openRegular(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	found, text := sniff(file, size)
	if found != listFile {
		return nil
	}
	list, err := decodeList(text)
	if err != nil {
		return nil
	}
	var paths []string
	for _, p := range list.parts {
		paths = append(paths, p.find(path))
	}
	return paths
}

// narrowestAccess returns the permissions that the export at path and all of its parts have in common.
func narrowestAccess(path string) (access userfile.Access, found bool) {
	access, found = userfile.AccessOf(path)
	for _, part := range listedParts(path) {
		if own, present := userfile.AccessOf(part); present {
			access = access.Masked(own.Mode)
		}
	}
	return access, found
}

// removeStaleParts removes the parts named after path that are neither inputs nor named by a list in the directory.
// Those in replaced are removed even if damaged. Others, as a killed export leaves, only if their checksum matches.
func removeStaleParts(path string, replaced, inputs []string) error {
	dir := filepath.Dir(path)
	present, err := partsIn(dir, filepath.Base(path))
	if len(present) == 0 {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	needed := map[string]bool{}
	need := func(paths []string) {
		for _, part := range paths {
			target, _ := userfile.Resolve(part)
			if userfile.Same(filepath.Dir(target), dir) {
				needed[filepath.Base(target)] = true
			}
		}
	}
	need(inputs)
	for _, entry := range entries {
		// A list that was renamed still names its parts as they were written.
		if !IsPart(entry.Name()) {
			need(listedParts(filepath.Join(dir, entry.Name())))
		}
	}
	for _, name := range present {
		part := filepath.Join(dir, name)
		if !needed[name] && (slices.Contains(replaced, part) || matchesItsName(part)) {
			err = errors.Join(err, os.Remove(part))
		}
	}
	return err
}

func matchesItsName(part string) bool {
	_, err := CheckPart(context.Background(), part, nil)
	return err == nil
}
