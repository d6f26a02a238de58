package lock_test

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/lock"
)

func TestLayersAreWhatPinsBecomeAndNotWhatWasDownloaded(t *testing.T) {
	t.Parallel()
	text := ocitest.Must(os.ReadFile("../../../testdata/v1/lock/v1-blobs.lock"))
	locked := ocitest.Must(lock.Decode(bytes.NewReader(text)))
	var sizes []int64
	for _, blob := range locked.Layers() {
		sizes = append(sizes, blob.Size)
	}
	if again := ocitest.Must(locked.Encode()); !slices.Equal(sizes, []int64{1, 2, 3, 4, 5}) || !bytes.Equal(again, text) {
		t.Errorf("got layers of %v bytes, and the text\n%s", sizes, again)
	}
	if _, err := lock.Decode(strings.NewReader(strings.Replace(string(text), "size: 4\n", "size: -4\n", 1))); err == nil {
		t.Error("a negative size passed")
	}
}

func TestALockIsKnownByItsContent(t *testing.T) {
	t.Parallel()
	_, bare, _ := strings.Cut(goldenText(), "\n")
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	if err := w.WriteHeader(&tar.Header{Name: "edge.lock", Size: int64(len(bare))}); err != nil {
		t.Fatal(err)
	}
	ocitest.Must(w.Write([]byte(bare)))
	for name, c := range map[string]struct {
		text string
		want bool
	}{
		"crlf.txt":     {"\uFEFF" + strings.ReplaceAll(bare, "\n", "\r\n"), true},
		"utf16":        {ocitest.Must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(bare)), true},
		"damaged.lock": {"", true},
		"tar.lock":     {packed.String(), false},
		"edge.yaml":    {"apiVersion: bundler/v1\n", false},
	} {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(c.text), 0o600); err != nil || lock.Is(path) != c.want {
			t.Errorf("%s: want %v (%v)", name, c.want, err)
		}
	}
}

// A bundle names its lock by the digest of Encode, so what opens must have one spelling.
func FuzzDecode(f *testing.F) {
	for _, path := range ocitest.Must(filepath.Glob(filepath.Dir(golden) + "/*.lock")) {
		text := ocitest.Must(os.ReadFile(path))
		f.Add(text)
		f.Add(text[:len(text)/2])
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		locked, err := lock.Decode(bytes.NewReader(text))
		if err != nil {
			return
		}
		encoded := ocitest.Must(locked.Encode())
		if again, err := lock.Decode(bytes.NewReader(encoded)); err != nil || !again.Equal(locked) {
			t.Errorf("%v:\n%s", err, encoded)
		}
	})
}
