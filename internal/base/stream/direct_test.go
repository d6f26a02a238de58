package stream

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestDirectWritesOfAnySizeAndAddressArrive(t *testing.T) {
	t.Parallel()
	data := noise(3*largePiece + 9)
	for name, writes := range map[string][][]byte{
		"whole blocks, then a tail": {data[:largePiece], data[largePiece : 2*largePiece], data[2*largePiece:]},
		"from an odd address":       {data[:largePiece], data[1 : 1+largePiece], data[:Piece]},
		"a small one first":         {data[:7], data[:largePiece]},
	} {
		file, err := os.Create(filepath.Join(t.TempDir(), "file"))
		if err != nil {
			t.Fatal(err)
		}
		w := Direct(file)
		for _, p := range writes {
			if n, err := w.Write(p); n != len(p) || err != nil {
				t.Errorf("%s: wrote %d of %d bytes: %v", name, n, len(p), err)
			}
		}
		got, err := os.ReadFile(file.Name())
		if err := errors.Join(err, file.Close()); err != nil || !bytes.Equal(got, bytes.Join(writes, nil)) {
			t.Errorf("%s: the file has %d bytes, and other content: %v", name, len(got), err)
		}
	}
}
