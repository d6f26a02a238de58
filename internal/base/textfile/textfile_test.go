package textfile_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/textfile"
)

func TestEveryWayOfSavingGivesTheSameText(t *testing.T) {
	t.Parallel()
	for saved, want := range map[string]string{
		"aé":                    "aé",
		"\ufeffaé":              "aé",
		"\xff\xfea\x00\xe9\x00": "aé",
		"\xfe\xff\x00a\x00\xe9": "aé",
		"\xff\xfea\x00\xe9":     "a\ufffd",
		"\x99\x01binary":        "\x99\x01binary",
		"":                      "",
	} {
		name := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(name, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := textfile.ReadFile(name, 100); err != nil || string(got) != want {
			t.Errorf("ReadFile of %q gives %q, %v", saved, got, err)
		}
		if got, err := textfile.Read(strings.NewReader(saved), 100); err != nil || string(got) != want {
			t.Errorf("Read of %q gives %q, %v", saved, got, err)
		}
	}
}

func TestTheLimitItselfIsAllowed(t *testing.T) {
	t.Parallel()
	if got, err := textfile.Read(strings.NewReader("\ufeffabc"), 3); err != nil || string(got) != "abc" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := textfile.Read(strings.NewReader("abcd"), 3); !errors.Is(err, bytesize.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}
