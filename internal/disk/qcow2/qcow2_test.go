package qcow2

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sparse(t testing.TB, size int64, parts map[int64][]byte) *os.File {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "disk"))
	must(t, err)
	t.Cleanup(func() { must(t, file.Close()) })
	must(t, file.Truncate(size))
	for offset, data := range parts {
		_, err := file.WriteAt(data, offset)
		must(t, err)
	}
	return file
}

func convert(t testing.TB, raw *os.File) []byte {
	t.Helper()
	dst := sparse(t, 0, nil)
	must(t, Write(t.Context(), dst, raw))
	image, err := os.ReadFile(dst.Name())
	must(t, err)
	return image
}

func TestAnImageReadsAsItsDiskWhateverTheHoles(t *testing.T) {
	t.Parallel()
	source := rand.NewChaCha8([32]byte{1})
	random := rand.New(source)
	for range 5 {
		disk, parts := make([]byte, 512*(1+random.IntN(800))), map[int64][]byte{}
		for range random.IntN(4) {
			at := random.IntN(len(disk))
			parts[int64(at)] = disk[at:min(len(disk), at+random.IntN(70000))]
			_, _ = source.Read(parts[int64(at)])
		}
		image := convert(t, sparse(t, int64(len(disk)), parts))
		if !bytes.Equal(image, convert(t, sparse(t, 0, map[int64][]byte{0: disk}))) {
			t.Error("holes changed the image")
		}
		m, err := Open(bytes.NewReader(image))
		must(t, err)
		must(t, iotest.TestReader(io.NewSectionReader(m, 0, m.Size()), disk))
	}
}

func TestAHugeEmptyDiskGivesASmallImage(t *testing.T) {
	t.Parallel()
	const size = 3 << 40
	parts := map[int64][]byte{tableSpan - 2: []byte("span"), size - 4: []byte("last")}
	image := convert(t, sparse(t, size, parts))
	if len(image) > 1<<20 {
		t.Errorf("the image has %d bytes", len(image))
	}
	m, err := Open(bytes.NewReader(image))
	must(t, err)
	parts[1<<40] = make([]byte, 4)
	for offset, want := range parts {
		got := []byte("????")
		if _, err := m.ReadAt(got, offset); err != nil || !bytes.Equal(got, want) {
			t.Errorf("at %d: %q, %v", offset, got, err)
		}
	}
	if n, err := m.ReadAt(make([]byte, 8), size-4); n != 4 || !errors.Is(err, io.EOF) {
		t.Errorf("past the end: %d, %v", n, err)
	}
}

func TestWriteStopsWhenCancelled(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Write(ctx, sparse(t, 0, nil), sparse(t, 512, map[int64][]byte{0: {1}})); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestOpenNamesWhatItCannotRead(t *testing.T) {
	t.Parallel()
	image := convert(t, sparse(t, 1<<20, map[int64][]byte{0: {1}}))
	const table = 3 * clusterSize
	for want, change := range map[string][2]int{
		"not a qcow2": {0, 0}, "version 4": {7, 4}, "backing file": {15, 200}, "encrypted": {35, 2},
		"corrupt": {79, 2}, "external data": {79, 4}, "subclusters": {79, 16}, "unknown feature": {72, 1},
		"2 MiB": {23, 63}, "above 256": {24, 1}, "does not fit": {39, 0},
		"compressed": {table, 0x40}, "cut short": {table + 3, 1}, "out of place": {table + 6, 2},
	} {
		changed := slices.Clone(image)
		changed[change[0]] = byte(change[1])
		if _, err := Open(bytes.NewReader(changed)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzOpen(f *testing.F) {
	// Clusters of 512 bytes: the header, the two tables and one of data.
	seed := make([]byte, 4*512)
	copy(seed, convert(f, sparse(f, 1024, nil))[:512])
	be.PutUint32(seed[20:], 9)
	be.PutUint64(seed[40:], 512)
	be.PutUint64(seed[512:], 1024)
	be.PutUint64(seed[1024:], 1536)
	_, err := Open(bytes.NewReader(seed))
	must(f, err)
	f.Add(seed, uint64(0))
	f.Fuzz(func(t *testing.T, image []byte, offset uint64) {
		m, err := Open(bytes.NewReader(image))
		if err != nil || m.Size() == 0 {
			return
		}
		at := int64(offset % uint64(m.Size()))
		_, err = m.ReadAt(make([]byte, min(4096, m.Size()-at)), at)
		must(t, err)
	})
}
