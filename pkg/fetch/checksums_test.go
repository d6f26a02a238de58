package fetch

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/realdata"
	"github.com/bundler/bundler/pkg/store"
)

var (
	sumA, sumB = store.BlobOf([]byte("a")).Digest, store.BlobOf([]byte("b")).Digest
	cleanSums  = sumA.Hex() + "  rke2.linux-amd64\n" + sumB.Hex() + "  rke2.linux-amd64 (1).tar.gz\n"
)

func TestChecksumsAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	want := Checksums{"rke2.linux-amd64": sumA, "rke2.linux-amd64 (1).tar.gz": sumB}
	for name, text := range map[string]string{
		"clean":      cleanSums,
		"Notepad":    byteOrderMark + strings.TrimSpace(strings.ReplaceAll(cleanSums, "\n", "\r\n")),
		"PowerShell": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanSums)),
		"binary":     strings.ReplaceAll(cleanSums, "  ", " *"),
		"find":       strings.ReplaceAll(cleanSums, "  ", "  ./"),
		"upper case": strings.Replace(cleanSums, sumA.Hex(), strings.ToUpper(sumA.Hex()), 1),
		"repeated":   "# twice\n\n" + cleanSums + cleanSums,
	} {
		if got, err := ParseChecksums([]byte(text)); !maps.Equal(got, want) {
			t.Errorf("%s: %v, %v", name, got, err)
		}
	}
}

func TestWhatIsNotAChecksumFileIsRefused(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"\n":               "no checksums",
		string(loginPage):  "HTML",
		cleanSums + "Oops": "line 3",
		sumA.Hex():         "line 1",
		"00" + cleanSums:   "line 1",
		cleanSums + sumB.Hex() + " *./rke2.linux-amd64": "second, different",
	} {
		_, err := ParseChecksums([]byte(text))
		wantError(t, err, failure.Verification, want)
	}
	_, err := ParseChecksums(make([]byte, maxChecksumsSize+1))
	wantError(t, err, failure.Input, "16.0 MiB")
}

func TestTheRealChecksumFileVerifiesItsOwnListsOnly(t *testing.T) {
	t.Parallel()
	const base = "https://github.com/rancher/rke2/releases/download"
	root := must(filepath.Abs(realdata.Path(t, "rke2")))
	sums := must(ParseChecksums(realdata.Read(t, "rke2/v1.34.3+rke2r1/sha256sum-amd64.txt")))
	o := Options{Offline: true, Mirrors: []Mirror{{base, "file://" + root}}}
	lists := must(filepath.Glob(root + "/v1.34.3+rke2r1/rke2-images*.txt"))
	if len(lists) != 11 {
		t.Fatalf("found %d lists", len(lists))
	}
	for _, list := range lists {
		name := filepath.Base(list)
		if sums[name] == "" {
			t.Fatalf("no checksum for %s", name)
		}
		fetched(t, newFetcher(t, t.TempDir(), o), Item{URL: base + "/v1.34.3%2Brke2r1/" + name, Digest: sums[name]}, must(os.ReadFile(list)))
	}
	const all = "rke2-images-all.linux-amd64.txt"
	_, err := newFetcher(t, t.TempDir(), o).Get(t.Context(), Item{URL: base + "/v1.34.3%2Brke2r3/" + all, Digest: sums[all]})
	wantError(t, err, failure.Verification, all, "checksum mismatch")
}

func FuzzParseChecksums(f *testing.F) {
	f.Add([]byte(cleanSums))
	f.Fuzz(func(t *testing.T, data []byte) {
		sums, _ := ParseChecksums(data)
		for name, d := range sums {
			if _, err := store.ParseDigest(string(d)); err != nil || name == "" {
				t.Errorf("%q: %v", name, err)
			}
		}
	})
}
