package archive_test

import (
	"archive/tar"
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/format/archive"
)

func skip(*tar.Header, io.Reader) error { return nil }

func TestNamesAreBounded(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("reads 64 MiB of names")
	}
	longest := strings.Repeat("n", 4095)
	one := pack(t, special(tar.TypeSymlink, longest, longest))
	if err := archive.Walk(bytes.NewReader(one), archive.Programs, skip); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	for _, m := range []member{file(longest+"n", ""), special(tar.TypeSymlink, "a", longest+"n")} {
		wantError(t, archive.Walk(bytes.NewReader(pack(t, m)), archive.Programs, skip), "limit of 4095 bytes")
	}

	const trailer = 1024
	many := make([]io.Reader, 9000)
	for i := range many {
		many[i] = bytes.NewReader(one[:len(one)-trailer])
	}
	wantError(t, archive.Walk(io.MultiReader(many...), archive.Programs, skip), "names take more than the limit of 64")
}

func TestANegativeSizeBuysNoRoom(t *testing.T) {
	t.Parallel()
	directory := special(tar.TypeDir, "d/", "")
	directory.Size, directory.Format = -100, tar.FormatGNU
	data := pack(t, directory, file("a", "12345"))
	wantError(t, archive.Walk(bytes.NewReader(data), archive.Limits{Members: 2, Bytes: 4}, skip), "limit of 4")
}

func TestAnEndlessArchitectureIsNotKept(t *testing.T) {
	t.Parallel()
	for arch, want := range map[string]string{"arm64": "arm64", strings.Repeat("a", 65): ""} {
		data := pack(t, file("c", `{"architecture":"`+arch+`"}`), file("manifest.json", `[{"Config":"c"}]`))
		if scanned, err := archive.ScanImages(bytes.NewReader(data), "a.tar", 1<<20); err != nil || scanned.Images[0].Architecture != want {
			t.Errorf("got %v, %v", scanned.Images, err)
		}
	}
}
