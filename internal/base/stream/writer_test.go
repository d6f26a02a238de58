package stream

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/iotest"
)

var errFull = errors.New("no room")

// disk keeps its writes apart, and refuses those past its room.
type disk struct {
	writes [][]byte
	room   int
}

func (d *disk) Write(p []byte) (int, error) {
	if d.room -= len(p); d.room < 0 {
		return 0, errFull
	}
	d.writes = append(d.writes, bytes.Clone(p))
	return len(p), nil
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestAnyMixOfWritesComesOutInWholePieces(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, Piece - 1, Piece, Piece + 1, 9*Piece + 17} {
		data, out := noise(size), &disk{room: size}
		w := NewWriter(out)
		for rest := data; len(rest) > 0; {
			part := rest[:min(len(rest), random.IntN(2*Piece))]
			rest = rest[len(part):]
			var source io.Reader = bytes.NewReader(part)
			if random.IntN(2) == 0 {
				source = iotest.DataErrReader(source)
			}
			if n, err := io.Copy(w, source); n != int64(len(part)) || err != nil {
				t.Fatalf("took %d of %d bytes: %v", n, len(part), err)
			}
		}
		if err := w.Close(); err != nil || !slices.EqualFunc(out.writes, slices.Collect(slices.Chunk(data, Piece)), bytes.Equal) {
			t.Errorf("%d bytes came out wrong, in %d writes: %v", size, len(out.writes), err)
		}
	}
}

func TestAFailedWriteIsReportedAndStopsTheReading(t *testing.T) {
	t.Parallel()
	const size = 8*Piece + 5
	for _, room := range []int{0, 3 * Piece, 8*Piece - 1, size - 1} {
		w := NewWriter(&disk{room: room})
		read, _ := w.ReadFrom(bytes.NewReader(noise(size)))
		if err := w.Close(); !errors.Is(err, errFull) || read > int64(room+2*Piece) {
			t.Errorf("with room for %d bytes, it read %d and returned %v", room, read, err)
		}
	}
}

func TestFillWritesWhatCameAndReportsTheReadersError(t *testing.T) {
	t.Parallel()
	data, cut := noise(writebackSize+Piece+3), errors.New("cut")
	file, err := os.Create(filepath.Join(t.TempDir(), "file"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := Fill(file, io.MultiReader(bytes.NewReader(data), iotest.ErrReader(cut))); !errors.Is(err, cut) {
		t.Errorf("got %v, want the reader's error", err)
	}
	if got, err := os.ReadFile(file.Name()); err != nil || !bytes.Equal(got, data) {
		t.Errorf("the file has %d bytes of %d: %v", len(got), len(data), err)
	}
}
