package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
)

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left on device") }

func TestAResultThatCannotBeWrittenExitsWith1(t *testing.T) {
	for _, command := range []string{"init", "schema", "version"} {
		var stderr strings.Builder
		if code := Main(t.Context(), []string{command}, nil, fullDisk{}, &stderr); code != 1 || !strings.Contains(stderr.String(), "no space left") {
			t.Errorf("%s: exit code %d, with %q", command, code, stderr.String())
		}
	}
}

func TestCancellingStopsADownloadAndLeavesNoOutput(t *testing.T) {
	t.Chdir(t.TempDir())
	site := upstream.Start(t)
	err := errors.Join(site.Release(upstream.Release{Tag: "v1.34.3+rke2r1"}), writePlainKeys("a"), os.WriteFile("edge.yaml", []byte(smallProfile), 0o644))
	if err != nil {
		t.Fatal(err)
	}
	site.Add(faults.Fault{Kind: faults.Stall, Path: "images-core", After: 10})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		for site.Requests("images-core") == 0 && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()

	var stderr strings.Builder
	args := []string{"build", "edge.yaml", "--key", "a.key", "--cache-dir", "cache", "--mirror", site.Mirror()}
	if code := Main(ctx, args, nil, io.Discard, &stderr); code != 130 || !strings.HasSuffix(stderr.String(), "interrupted\n") {
		t.Errorf("exit code %d, with %q", code, stderr.String())
	}
	if left := ocitest.Must(filepath.Glob("dist/edge/*")); len(left) > 0 || userfile.Exists("edge.lock") {
		t.Errorf("the build left %v; a lock: %v", left, userfile.Exists("edge.lock"))
	}
}
