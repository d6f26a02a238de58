package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/bundler/bundler/internal/base/failure"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(dir)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func put(s *Store, content string) Digest { return must(s.Put(strings.NewReader(content))).Digest }

func has(s *Store, d Digest) bool {
	_, ok := s.Stat(d)
	return ok
}

func overwrite(t *testing.T, path string, data []byte) {
	t.Helper()
	check(t, os.Chmod(path, 0o644))
	check(t, os.WriteFile(path, data, 0o644))
}

// rot changes a blob as a failing disk would, with no trace in its mtime.
func rot(t *testing.T, s *Store, d Digest) {
	t.Helper()
	info := must(os.Stat(s.blobPath(d)))
	overwrite(t, s.blobPath(d), make([]byte, info.Size()))
	check(t, os.Chtimes(s.blobPath(d), time.Time{}, info.ModTime()))
}

func leavePartial(t *testing.T, s *Store, want Digest, source, validator, content string) {
	t.Helper()
	p := must(s.Resume(t.Context(), want, source, nil))
	check(t, p.Reset(validator))
	must(p.Write([]byte(content)))
	check(t, p.Close())
}

func TestPutThenRead(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	for _, content := range []string{"abc", ""} {
		if got := must(s.Read(put(s, content), 3)); string(got) != content {
			t.Errorf("read %q, want %q", got, content)
		}
	}
	if mode := must(os.Stat(s.blobPath(abc))).Mode(); mode != 0o444 {
		t.Errorf("mode %v", mode)
	}
	if _, err := s.Read(abc, 2); !errors.Is(err, failure.Input) {
		t.Errorf("past the limit: %v", err)
	}
	if _, err := s.Open(BlobOf([]byte("x")).Digest); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing blob: %v", err)
	}
	if has(s, "sha256:../../format") || must(os.Stat(s.path(formatFile))).Size() == 0 {
		t.Error("a malformed digest was used as a path")
	}
}

func TestAFailedPutLeavesNothing(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	if _, err := s.Put(iotest.TimeoutReader(strings.NewReader("abc"))); !errors.Is(err, iotest.ErrTimeout) {
		t.Fatal(err)
	}
	if len(must(s.List()))+len(must(os.ReadDir(s.path(partialDir)))) != 0 {
		t.Error("files were left")
	}
}

func TestAWriteInTheSameTickIsNoticed(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	for i := range 20 {
		put(s, "abc")
		if i%2 == 1 { // also just after a rehash
			overwrite(t, s.blobPath(abc), []byte("abc"))
			has(s, abc)
		}
		if age := time.Since(must(os.Stat(s.blobPath(abc))).ModTime()); age < 2*time.Second {
			t.Fatalf("a coarse clock could give a write the same mtime, which is %s old", age)
		}
		overwrite(t, s.blobPath(abc), []byte("abd"))
		if has(s, abc) || len(must(s.List())) != 0 {
			t.Fatal("the damaged blob was kept")
		}
	}
}

func TestAnUnchangedStampIsTrustedButNotByReadOrCheck(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	good := put(s, "good")
	rot(t, s, put(s, "abc"))
	if !has(open(t, s.dir), abc) {
		t.Error("Stat hashed a blob whose stamp stands")
	}
	if _, err := s.Read(abc, 3); !errors.Is(err, failure.Verification) || has(s, abc) {
		t.Errorf("Read: %v", err)
	}
	rot(t, s, put(s, "abc"))
	if _, err := open(t, s.dir).OpenVerified(t.Context(), abc); !errors.Is(err, failure.Verification) || has(s, abc) {
		t.Errorf("OpenVerified: %v", err)
	}
	rot(t, s, put(s, "abc"))
	if damaged := must(s.Check(t.Context())); !slices.Equal(damaged, []Digest{abc}) || has(s, abc) || !has(s, good) {
		t.Errorf("Check found %v", damaged)
	}
}

func TestABlobFromBeforeAPowerCutIsHashedOnce(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	lost, kept := put(s, "lost"), put(s, "kept")
	for _, d := range []Digest{lost, kept} {
		r := s.record(d)
		if r.Boot == "" {
			t.Fatal("an unsynced blob is trusted for good")
		}
		r.Boot = "an earlier one"
		s.setRecord(d, r)
	}
	rot(t, s, lost)
	if has(s, lost) || !has(s, kept) || s.record(kept).Boot != "" {
		t.Errorf("left %v, with the record %v", must(s.List()), s.record(kept))
	}
}

func TestDamageToAnyFileIsOnlyAMiss(t *testing.T) {
	t.Parallel()
	fill := func() (dir string, files []string) {
		s := open(t, t.TempDir())
		check(t, s.SetTag("listing", put(s, "abc")))
		leavePartial(t, s, "", "url", "etag", "start")
		check(t, s.Close())
		check(t, filepath.WalkDir(s.dir, func(path string, e fs.DirEntry, err error) error {
			if err == nil && !e.IsDir() {
				files = append(files, path)
			}
			return err
		}))
		return s.dir, files
	}
	for name, damage := range map[string]func([]byte) []byte{
		"emptied": func([]byte) []byte { return nil },
		"halved":  func(b []byte) []byte { return b[:len(b)/2] },
		"zeroed":  func(b []byte) []byte { return make([]byte, len(b)) },
		"digits":  func(b []byte) []byte { return bytes.Replace(b, []byte("1"), []byte("3"), 1) },
	} {
		_, files := fill()
		for victim := -1; victim < len(files); victim++ {
			dir, files := fill()
			for i, file := range files {
				if victim == i || victim < 0 {
					overwrite(t, file, damage(must(os.ReadFile(file))))
				}
			}
			s := open(t, dir)
			if d, ok := s.Tag("listing"); ok && string(must(s.Read(d, 3))) != "abc" {
				t.Errorf("%s, file %d: the tag leads to %s", name, victim, d)
			}
			p := must(s.Resume(t.Context(), "", "url", nil))
			if p.Size() > 0 && (p.Blob() != BlobOf([]byte("start")) || p.Validator() != "etag") {
				t.Errorf("%s, file %d: resumed damaged bytes", name, victim)
			}
			check(t, p.Close())
			if got := must(s.Read(put(s, "abc"), 3)); string(got) != "abc" {
				t.Errorf("%s, file %d: read %q", name, victim, got)
			}
		}
	}
}

// The fixture has new inodes and mtimes wherever it is, like any copied cache.
func TestFormat1StillOpens(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("../../testdata/v1/cache")))
	s := open(t, dir)
	if d, _ := s.Tag("listing"); d != abc {
		t.Errorf("tag: %q", d)
	}
	if list := must(s.List()); len(list) != 1 || list[0].Blob != (Blob{abc, 3}) || list[0].Name != "abc.txt" {
		t.Errorf("list: %v", list)
	}
	p := must(s.Resume(t.Context(), "", "https://example.com/file", nil))
	defer p.Close()
	if p.Size() != 5 || p.Validator() != `"etag"` {
		t.Errorf("partial: %d bytes of %s", p.Size(), p.Validator())
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	check(t, s.writeNote(formatFile, format{2}))
	if _, err := Open(s.dir); !errors.Is(err, failure.Input) || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}

func TestLinkHonoursTheUmaskAndOutlivesTheBlob(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	s := open(t, t.TempDir())
	stored := s.blobPath(put(s, "abc"))
	for name, prepare := range map[string]func(){
		"stored under this umask":  func() {},
		"stored under a wider one": func() { check(t, os.Chmod(stored, 0o444)) },
		"where no hard link will do": func() {
			moved := filepath.Join(t.TempDir(), "moved")
			check(t, os.Rename(stored, moved))
			check(t, os.Symlink(moved, stored))
		},
	} {
		put(s, "abc")
		prepare()
		dst := filepath.Join(t.TempDir(), "out")
		check(t, os.WriteFile(dst, []byte("old"), 0o600))
		check(t, s.Link(abc, dst))
		check(t, s.Link(abc, dst))
		check(t, os.Remove(stored))
		mode, files := must(os.Lstat(dst)).Mode(), must(os.ReadDir(filepath.Dir(dst)))
		if got := must(os.ReadFile(dst)); string(got) != "abc" || mode != 0o400 || len(files) != 1 {
			t.Errorf("%s: %q, mode %v, among %v", name, got, mode, files)
		}
	}
}

func TestPartialsResumeOnlyWhatCanBeChecked(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	leavePartial(t, s, abc, "one mirror", "", "ab")
	p := must(s.Resume(t.Context(), abc, "another", nil))
	if _, err := p.Commit("abc"); !errors.Is(err, failure.Verification) {
		t.Errorf("committing two bytes of three: %v", err)
	}
	must(p.Write([]byte("c")))
	must(p.Commit("abc"))

	leavePartial(t, s, "", "no validator", "", "ab")
	if files := must(os.ReadDir(s.path(partialDir))); len(files) != 0 {
		t.Errorf("left %v", files)
	}

	// A kill leaves bytes past the last checkpoint.
	p = must(s.Resume(t.Context(), "", "url", nil))
	check(t, p.Reset("etag"))
	must(p.Write(make([]byte, checkpointEvery)))
	must(p.Write([]byte("unvouched")))
	check(t, p.release())
	p = must(s.Resume(t.Context(), "", "url", nil))
	blob := must(p.Commit(""))
	if got := must(s.Read(blob.Digest, 2*checkpointEvery)); len(got) != checkpointEvery {
		t.Errorf("resumed %d bytes", len(got))
	}
}

func TestASecondWriterWaitsUntilCancelled(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	first := must(s.Resume(t.Context(), abc, "", nil))
	defer first.Close()
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := open(t, s.dir).Resume(ctx, abc, "", cancel); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestPruneRemovesOnlyWhatIsUnused(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	old, reused := put(s, "old"), put(s, "reused")
	check(t, s.SetTag("old", old))
	leavePartial(t, s, "", "url", "etag", "stale")
	writing := must(s.Resume(t.Context(), abc, "", nil))
	must(writing.Write([]byte("abc")))
	longAgo := time.Now().Add(-48 * time.Hour)
	for _, name := range []string{recordDir + "/" + tempPrefix + "x", partialDir + "/notes.txt"} {
		check(t, os.WriteFile(s.path(name), nil, 0o644))
	}
	for _, file := range must(filepath.Glob(s.path("[rp]*/*"))) {
		check(t, os.Chtimes(file, time.Time{}, longAgo))
	}
	has(s, reused)

	if got := must(s.Prune(time.Now().Add(-time.Hour))); got != (Pruned{Blobs: 1, Bytes: 8}) || has(s, old) {
		t.Errorf("pruned %v", got)
	}
	must(writing.Commit(""))
	var left []string
	for _, file := range must(filepath.Glob(s.path("[rpt]*/*"))) {
		left = append(left, filepath.Base(file))
	}
	want := []string{abc.Hex(), reused.Hex(), "notes.txt"}
	if !slices.Equal(slices.Sorted(slices.Values(left)), slices.Sorted(slices.Values(want))) {
		t.Errorf("left %v, want %v", left, want)
	}
}

func TestPruneSparesWhatARunningBuildHasUsed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	pruner, everything := open(t, dir), time.Now().Add(time.Hour)
	ctx, stop := context.WithCancel(t.Context())
	var pruning, building sync.WaitGroup
	pruning.Go(func() {
		for ctx.Err() == nil {
			must(pruner.Prune(everything))
		}
	})
	builds := []*Store{open(t, dir), open(t, dir)}
	for _, s := range builds {
		building.Go(func() {
			var used []Digest
			for i := range 20 {
				used = append(used, put(s, fmt.Sprint(i)))
			}
			for _, d := range used {
				if _, err := s.Read(d, 2); err != nil {
					t.Error(err)
				}
			}
		})
	}
	building.Wait()
	stop()
	pruning.Wait()
	check(t, errors.Join(builds[0].Close(), builds[1].Close()))
	if got := must(pruner.Prune(everything)); got.Blobs != 20 {
		t.Errorf("after the builds, pruned %v", got)
	}
}

func FuzzUnseal(f *testing.F) {
	f.Add(seal("name", []byte("{}")))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, mine := unseal("name", data)
		if _, others := unseal("other", data); mine && others {
			t.Errorf("%q passes under two names", data)
		}
	})
}
