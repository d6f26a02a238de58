package fetch

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
)

func TestOversizeSettingsAreRefused(t *testing.T) {
	file := filepath.Join(t.TempDir(), "large")
	check(t, os.WriteFile(file, nil, 0o600))
	check(t, os.Truncate(file, maxCAFile+1))
	_, err := New(nil, Options{CAFiles: []string{file}})
	wantError(t, err, failure.Input, "CA file", "limit of 4")
	t.Setenv("NETRC", file)
	_, err = loadNetrc()
	wantError(t, err, failure.Input, "NETRC", "limit of 1")
}
