// Package realdata locates public test files, which are kept outside the project.
package realdata

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"testing"
)

// Path returns the path of name under BUNDLER_REAL_DATA. If that is unset or lacks the file, the test is skipped,
// except in CI, where it fails. name may be a pattern, which must then match some file.
func Path(t testing.TB, name string) string {
	t.Helper()
	giveUp := t.Skipf
	if os.Getenv("CI") != "" {
		giveUp = t.Fatalf
	}
	dir := os.Getenv("BUNDLER_REAL_DATA")
	if dir == "" {
		giveUp("this test needs the public file %s; set BUNDLER_REAL_DATA to the directory that holds it", name)
	}
	if matches, _ := fs.Glob(os.DirFS(dir), path.Clean(name)); len(matches) == 0 {
		giveUp("BUNDLER_REAL_DATA (%s) lacks %s", dir, name)
	}
	return filepath.Join(dir, filepath.FromSlash(name))
}

// Read returns the content of the file that Path locates.
func Read(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(Path(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}
