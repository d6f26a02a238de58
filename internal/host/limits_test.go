package host

import (
	"os"
	"testing"

	"github.com/bundler/bundler/internal/rke2"
)

func TestAnOversizeFileOnTheNodeIsRefused(t *testing.T) {
	f := newFixture(t, false, files{rke2.ConfigFile: ""})
	must(t, os.Truncate(f.Root+rke2.ConfigFile, maxFile+1))
	_, err := f.settings()
	says(t, err, "config.yaml", "limit of 16")
}
