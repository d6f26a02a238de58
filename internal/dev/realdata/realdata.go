// Package realdata locates public test files, which are kept outside the project.
package realdata

import (
	"os"
	"path/filepath"
	"testing"
)

// Path returns name's place under BUNDLER_REAL_DATA, or skips the test if that is not set.
func Path(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("BUNDLER_REAL_DATA")
	if dir == "" {
		t.Skip("BUNDLER_REAL_DATA is not set")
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
