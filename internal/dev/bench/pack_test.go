package main

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/pkg/store"
)

func TestAFileIsPackedAgainOnlyIfItsSourceChangedOrItIsGone(t *testing.T) {
	t.Parallel()
	p, program := packer{dir: t.TempDir()}, filepath.Join(t.TempDir(), "program")
	install := func(content string, modified int64) {
		if err := os.WriteFile(program, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(program, time.Time{}, time.Unix(modified, 0)); err != nil {
			t.Fatal(err)
		}
	}
	packings := 0
	packProgram := func(when string, want int) packed {
		layer := tarOf(member{Name: "program", Parts: []span{ocitest.Must(spanOf(program))}})
		result := ocitest.Must(pack(t.Context(), p, goGzip, layer, func(w io.Writer) error {
			packings++
			return layer.writeTo(w)
		}))
		if packings != want {
			t.Errorf("%s, it had been packed %d times, want %d", when, packings, want)
		}
		if result.Blob != store.BlobOf(ocitest.Must(os.ReadFile(result.file))) || result.Plain != ocitest.Must(layer.blob()) {
			t.Errorf("%s, the digests %+v are not those of the file and its content", when, result)
		}
		return result
	}

	install("one", 1)
	packProgram("at first", 1)
	packProgram("with nothing changed", 1)
	install("two", 2)
	if err := os.Remove(packProgram("with another program of the same size", 2).file); err != nil {
		t.Fatal(err)
	}
	packProgram("with the packed file deleted", 3)
}
