package chart

import (
	"os"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
)

func TestAnOversizeKeyringIsRefused(t *testing.T) {
	t.Parallel()
	file := writeFile(t, "keys", "")
	check(t, os.Truncate(file.Host, maxKeyring+1))
	_, err := readKeyring(*file)
	refused(t, err, failure.Input, "keyring", "limit of 16")
}
