package ocitest

import (
	"errors"
	"os"
	"testing"
)

// FlipByte changes the middle byte of a file in place. Doing so again undoes it.
func FlipByte(t testing.TB, path string) {
	t.Helper()
	data := Must(os.ReadFile(path))
	data[len(data)/2] ^= 1
	if err := errors.Join(os.Chmod(path, 0o644), os.WriteFile(path, data, 0o644)); err != nil {
		t.Fatal(err)
	}
}
