package lock_test

import (
	"os"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestPinsOfBasesOpenOnlyIfWhole(t *testing.T) {
	t.Parallel()
	text := string(ocitest.Must(os.ReadFile("../../../testdata/v1/lock/v1-base.lock")))
	platforms := ocitest.Must(lock.Decode(strings.NewReader(text))).Platforms
	if tar, image := platforms[rke2.AMD64].Base, platforms[rke2.ARM64].Base; tar.Size != 10240 || image.Index.Short() != "bbbbbbbbbbbb" {
		t.Errorf("got %+v and %+v", tar, image)
	}
	for _, line := range []string{"size: 10240", "image: example.com/os:1"} {
		if _, err := lock.Decode(strings.NewReader(strings.Replace(text, line, "", 1))); err == nil || !strings.Contains(err.Error(), "the base of") {
			t.Errorf("without %s: %v", line, err)
		}
	}
}
