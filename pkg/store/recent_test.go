package store

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAStoreThatRecordsUsesOnceStillNoticesAChange(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(path string) error{
		"deleted": os.Remove,
		"overwritten": func(path string) error {
			return errors.Join(os.Chmod(path, 0o644), os.WriteFile(path, []byte("evil"), 0))
		},
	} {
		s, err := Open(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		s.RecordUsesOnce()
		blob, err := s.Put(strings.NewReader("good"))
		out := t.TempDir()
		linker := s.Linker(out)
		if err := errors.Join(err, linker.Link(blob.Digest, "a"), linker.Link(blob.Digest, "b"), change(s.blobPath(blob.Digest))); err != nil {
			t.Fatal(err)
		}
		linked, _ := os.Lstat(filepath.Join(out, "b"))
		if _, found := s.Stat(blob.Digest); found || s.IsLink(blob.Digest, linked) || linker.Link(blob.Digest, "c") == nil {
			t.Errorf("a blob that was %s is still used", name)
		}
		_ = s.Close()
	}
}
