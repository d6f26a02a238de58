package host

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestAnOversizeFileOnTheNodeIsRefused(t *testing.T) {
	f := newFixture(t, false, files{rke2.ConfigFile: ""})
	must(t, os.Truncate(f.Root+rke2.ConfigFile, maxFile+1))
	_, err := f.settings()
	says(t, err, "config.yaml", "limit of 16")
}

func TestAProgramThatNeverStopsPrintingIsStopped(t *testing.T) {
	if testing.Short() {
		t.Skip("reads 256 MiB of output")
	}
	if printed, err := Exec(t.Context(), Command{Program: "yes"}); printed != nil || !strings.Contains(fmt.Sprint(err), "limit of 256") {
		t.Errorf("%d bytes, %v", len(printed), err)
	}
}
