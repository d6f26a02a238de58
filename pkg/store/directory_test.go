package store

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
)

func TestADirectoryThatIsNoCacheIsRefused(t *testing.T) {
	t.Parallel()
	blob := blobDir + "/" + abc.Hex()
	for _, files := range [][]string{
		{"format"}, {"notes.txt"}, {"tags/v1"}, {"blobs/photo.jpg"}, {"format", blob},
		{blob, "oci-layout", "index.json"}, {blob, "index.json", "guard", "records/x"}, {blob, "ingest/x"},
	} {
		dir := t.TempDir()
		for _, name := range files {
			check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
			check(t, os.WriteFile(filepath.Join(dir, name), []byte("mine"), 0o644))
		}
		before := len(must(os.ReadDir(dir)))
		_, err := Open(dir)
		if !errors.Is(err, failure.Input) || len(must(os.ReadDir(dir))) != before || string(must(os.ReadFile(filepath.Join(dir, files[0])))) != "mine" {
			t.Errorf("a directory with %v: got %v", files, err)
		}
	}
}

func TestACacheOpensBesideOtherFilesAndWithADamagedFormat(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	put(s, "abc")
	for _, name := range []string{"notes.txt", formatFile} {
		check(t, os.WriteFile(s.path(name), []byte("text"), 0o644))
		if !has(open(t, s.dir), abc) {
			t.Errorf("the blob is gone once %s is written", name)
		}
	}
}
