package export_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/base/userfile"
)

// spent returns the bytes that work passes to the kernel to write, and those that it allocates.
func spent(t testing.TB, work func()) (written, allocated int64) {
	count := func() (written, allocated int64) {
		must(fmt.Fscanf(bytes.NewReader(must(os.ReadFile("/proc/self/io"))), "rchar: %d\nwchar: %d", new(int64), &written))
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		return written, int64(memory.TotalAlloc)
	}
	t.Setenv("TMPDIR", "/nonexistent")
	writtenBefore, allocatedBefore := count()
	work()
	written, allocated = count()
	return written - writtenBefore, allocated - allocatedBefore
}

func TestEachByteIsWrittenOnceInFlatMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("it exports a large payload")
	}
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
		{"export", size, func() { must(s.plan(t, nil).Save(t.Context(), path, 0, userfile.Guard{}, nil)) }},
		{"export in parts", size, func() { must(s.plan(t, nil).Save(t.Context(), path, 5<<20, userfile.Guard{}, nil)) }},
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
