package cli

import (
	"testing"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
)

func TestADiskThatWouldIgnoreAPasswordIsNotGivenOne(t *testing.T) {
	t.Parallel()
	released := ocitest.Must(diskfile.DecodeContents([]byte(`{"version": 1, "name": "edge"}`)))
	_, err := new(flashOptions).passwordFor(nil, released, "$6$salt$hash", nil)
	expect.Error(t, err, failure.Input, "would ignore --password-file")
}
