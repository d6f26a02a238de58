package packages

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
)

const extension = ".cdx.json"

// CheckDir refuses a place for documents that Save could not use, or that would spoil an artifact.
func CheckDir(dir string) error {
	if userfile.Exists(dir) && !userfile.IsDir(dir) {
		return failure.Input.Errorf("%s is not a directory; each image gets a document of its own, so name one with -o", dir)
	}
	above, err := filepath.Abs(dir)
	for ; err == nil && above != filepath.Dir(above); above = filepath.Dir(above) {
		if userfile.Exists(filepath.Join(above, oci.MarkerFile)) {
			return failure.Input.Errorf("%s is an OCI layout, which can hold no other files; choose another directory with -o", above)
		}
	}
	return err
}

// Save writes documents into dir, all of them or none. It removes the earlier documents there that are not among them,
// so that a scanner which reads the directory sees this bundle alone. It leaves every other file as it is.
func Save(dir string, docs []Document, guard userfile.Guard) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return failure.Input.Mark(err)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return failure.Input.Mark(err)
	}
	scratch, err := oci.NewScratch(dir)
	if err != nil {
		return failure.Input.Mark(err)
	}
	defer scratch.Close()
	var steps []userfile.Step
	for _, entry := range entries {
		name := entry.Name()
		stale := strings.HasSuffix(name, extension) && !slices.ContainsFunc(docs, func(doc Document) bool { return doc.File == name })
		if path := filepath.Join(dir, name); stale && entry.Type().IsRegular() && objection(path) == "" {
			steps = append(steps, userfile.Move(path, filepath.Join(scratch.Dir, name)))
		}
	}
	for _, doc := range docs {
		staged, path := filepath.Join(scratch.Dir, doc.File), filepath.Join(dir, doc.File)
		if err := cmp.Or(guard.CheckFile(path, objection), userfile.Write(staged, doc.data)); err != nil {
			return err
		}
		steps = append(steps, userfile.Replace(staged, path))
	}
	return userfile.Together(steps...)
}

// objection accepts only a document that still has the name which Save gave it. A renamed copy is the user's.
func objection(path string) string {
	data, _ := bytesize.ReadFile(path, maxDocument)
	if doc, err := readDocument(data); err != nil || doc.File != filepath.Base(path) {
		return "is not from `bundler sbom`"
	}
	return ""
}
