package bytesize

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFileIsReadUpToItsLimit(t *testing.T) {
	t.Parallel()
	name := filepath.Join(t.TempDir(), "file")
	if _, err := ReadFile(name, 5); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an absent file: %v", err)
	}
	if err := os.WriteFile(name, []byte("12345"), 0o600); err != nil {
		t.Fatal(err)
	}
	if data, err := ReadFile(name, 5); err != nil || string(data) != "12345" {
		t.Errorf("at the limit: %q, %v", data, err)
	}
	// The device claims a size of 0, and never ends.
	for _, name := range []string{name, "/dev/zero"} {
		if data, err := ReadFile(name, 4); data != nil || err == nil || !strings.Contains(err.Error(), name+": larger than the limit of 4 B") {
			t.Errorf("past the limit: %q, %v", data, err)
		}
	}
	if _, err := ReadFile(filepath.Dir(name), 1<<20); err == nil {
		t.Error("a directory was read")
	}
}

func TestABufferTakesNothingAfterARefusal(t *testing.T) {
	t.Parallel()
	b := &Buffer{Limit: 5}
	for _, step := range []struct {
		text  string
		taken bool
	}{{"123", true}, {"456", false}, {"7", false}} {
		if _, err := io.WriteString(b, step.text); (err == nil) != step.taken || (b.Err() == nil) != step.taken {
			t.Errorf("%q: %v", step.text, err)
		}
	}
	if string(b.Bytes()) != "123" {
		t.Errorf("it holds %q", b.Bytes())
	}
	if _, err := io.WriteString(&Buffer{Limit: 5}, "12345"); err != nil {
		t.Errorf("at the limit: %v", err)
	}
}
