package export_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/bundler/bundler/internal/export"
	"github.com/bundler/bundler/internal/oci"
)

// spent returns the bytes that work passes to the kernel to write, and those that it allocates.
func spent(t testing.TB, work func()) (written, allocated int64) {
	count := func() (read, written, allocated int64) {
		must(fmt.Fscanf(bytes.NewReader(must(os.ReadFile("/proc/self/io"))), "rchar: %d\nwchar: %d", &read, &written))
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		return read, written, int64(memory.TotalAlloc)
	}
	t.Setenv("TMPDIR", "/nonexistent")
	_, writtenBefore, allocatedBefore := count()
	work()
	_, written, allocated = count()
	return written - writtenBefore, allocated - allocatedBefore
}

func TestEachByteIsWrittenOnceInFlatMemory(t *testing.T) {
	const size, slack, memory = 48 << 20, 64 << 10, 12 << 20
	s, dir := newSample(t, noise(1, size)), t.TempDir()
	whole, path := s.tar(t, nil), filepath.Join(dir, "edge.tar")
	opened := func() *export.Export {
		e := must(export.Open(t.Context(), path))
		t.Cleanup(func() { check(t, e.Close()) })
		return e
	}
	for _, step := range []struct {
		name   string
		writes int64
		run    func()
	}{
		{"export", size, func() { must(s.plan(t, nil).Save(t.Context(), path, 0, nil)) }},
		{"export in parts", size, func() { must(s.plan(t, nil).Save(t.Context(), path, 5<<20, nil)) }},
		{"verify parts", 0, func() { check(t, verify(t, path, s.key)) }},
		{"import parts", size, func() { must(export.Import(t.Context(), opened(), s.root, filepath.Join(dir, "a"), nil)) }},
		{"import again", 0, func() { must(export.Import(t.Context(), opened(), s.root, filepath.Join(dir, "a"), nil)) }},
		{"import a pipe", size, func() { must(receive(t.Context(), whole, filepath.Join(dir, "b"), s.key)) }},
	} {
		if written, allocated := spent(t, step.run); written < step.writes || written > step.writes+slack || allocated > memory {
			t.Errorf("%s wrote %d bytes, for %d, and allocated %d", step.name, written, step.writes, allocated)
		}
	}
}

// BenchmarkCarry sets each step beside one hashed copy of the same bytes.
func BenchmarkCarry(b *testing.B) {
	const size = 512 << 20
	s, dir := newSample(b, noise(1, size)), b.TempDir()
	path := filepath.Join(dir, "edge.tar")
	must(s.plan(b, nil).Save(b.Context(), path, 0, nil))
	for _, step := range []struct {
		name string
		run  func(out string)
	}{
		{"copy", func(out string) {
			from, to := must(os.Open(oci.BlobPath(s.dir, s.payload.Digest))), must(os.Create(out))
			defer from.Close()
			defer to.Close()
			must(io.CopyBuffer(io.MultiWriter(sha256.New(), to), struct{ io.Reader }{from}, make([]byte, 256<<10)))
			check(b, to.Sync())
		}},
		{"export", func(out string) { must(s.plan(b, nil).Save(b.Context(), out, 0, nil)) }},
		{"split", func(out string) { must(s.plan(b, nil).Save(b.Context(), out, size/4, nil)) }},
		{"import", func(out string) {
			e := must(export.Open(b.Context(), path))
			defer e.Close()
			must(export.Import(b.Context(), e, s.root, out, nil))
		}},
	} {
		b.Run(step.name, func(b *testing.B) {
			b.SetBytes(size)
			for b.Loop() {
				b.StopTimer()
				check(b, os.RemoveAll(filepath.Join(dir, "out")))
				check(b, os.Mkdir(filepath.Join(dir, "out"), 0o755))
				b.StartTimer()
				step.run(filepath.Join(dir, "out", "edge"))
			}
		})
	}
}
