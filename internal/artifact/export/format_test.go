package export_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/pkg/sign"
)

// The files in testdata/v1 are as the first release wrote them, and never change.
const stored = "../../../testdata/v1/export/"

func storedKey(t testing.TB) *sign.PublicKey {
	return must(sign.LoadPublicKey(t.Context(), stored+"key.pub"))
}

func TestVersion1StillOpens(t *testing.T) {
	t.Parallel()
	check(t, verify(t, stored+"split.tar", storedKey(t)))
	var whole []byte
	for _, part := range must(filepath.Glob(stored + "split.tar.*")) {
		must(export.CheckPart(t.Context(), part, nil))
		whole = append(whole, must(os.ReadFile(part))...)
	}
	dir := filepath.Join(t.TempDir(), "site")
	must(receive(t.Context(), whole, dir, storedKey(t)))
	if imported := must(receive(t.Context(), must(os.ReadFile(stored+"delta.tar")), dir, storedKey(t))); imported.Kept == 0 {
		t.Error("the delta took nothing from its base")
	}
}

func TestALaterVersionAsksForANewerBundler(t *testing.T) {
	t.Parallel()
	for file, spelling := range map[string]string{"delta.tar": `"version":1`, "split.tar": "version 1"} {
		path := filepath.Join(t.TempDir(), file)
		check(t, os.WriteFile(path, bytes.Replace(must(os.ReadFile(stored+file)), []byte(spelling), []byte(strings.Replace(spelling, "1", "9", 1)), 1), 0o644))
		expect.Error(t, verify(t, path, storedKey(t)), failure.Input, "version 9")
	}
}

// FuzzExport gives the same bytes to the readers of a tar, a list of parts and a pipe.
func FuzzExport(f *testing.F) {
	key, dir := storedKey(f), f.TempDir()
	check(f, os.CopyFS(dir, os.DirFS(stored)))
	var whole []byte
	for _, part := range must(filepath.Glob(stored + "split.tar.*")) {
		whole = append(whole, must(os.ReadFile(part))...)
	}
	for _, seed := range [][]byte{whole, whole[:3000], must(os.ReadFile(stored + "delta.tar")), must(os.ReadFile(stored + "split.tar")), []byte("# bundler parts, version 1: 9223372036854775807 bytes, 1 in each\n")} {
		f.Add(seed)
	}
	want := filepath.Join(f.TempDir(), "site")
	must(receive(f.Context(), whole, want, key))
	f.Fuzz(func(t *testing.T, data []byte) {
		path := filepath.Join(dir, "input")
		check(t, os.WriteFile(path, data, 0o644))
		err := verify(t, path, key)
		if _, refused := failure.KindOf(err); err != nil && !refused {
			t.Errorf("the error has no kind: %v", err)
		}
		got := filepath.Join(t.TempDir(), "site")
		if _, err := receive(t.Context(), data, got, key); err == nil && strings.Join(files(got), "") != strings.Join(files(want), "") {
			t.Errorf("something that was not signed was imported: %q", files(got))
		}
	})
}
