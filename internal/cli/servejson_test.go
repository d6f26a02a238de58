package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
)

func TestServePrintsItsOneDocumentOnceItListens(t *testing.T) {
	t.Parallel()
	dir, site := t.TempDir(), upstream.Start(t)
	if err := errors.Join(site.Release(upstream.Release{Tag: "v1.34.3+rke2r1"}), writePlainKeys(filepath.Join(dir, "a"))); err != nil {
		t.Fatal(err)
	}
	built := filepath.Join(dir, "dist")
	build := []string{"build", writeProfile(t, smallProfile), "-o", built, "--key", filepath.Join(dir, "a.key"), "--cache-dir", t.TempDir(), "--mirror", site.Mirror()}
	if code := Main(t.Context(), build, nil, io.Discard, t.Output()); code != 0 {
		t.Fatalf("build exited with %d", code)
	}

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	printed, stdout := io.Pipe()
	go func() {
		defer stdout.Close()
		Main(ctx, []string{"serve", built, "--listen", "127.0.0.1:0", "--json"}, nil, stdout, io.Discard)
	}()
	var report serveReport
	documents := json.NewDecoder(printed)
	if err := documents.Decode(&report); err != nil || len(report.Bundles) != 1 {
		t.Fatalf("got %+v, %v", report, err)
	}
	response, err := http.DefaultClient.Do(ocitest.Must(http.NewRequestWithContext(ctx, http.MethodGet, report.URL+"/v2/", nil)))
	if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
		t.Errorf("%s answers %v, %v", report.URL, response, err)
	}
	stop()
	if err := documents.Decode(&report); !errors.Is(err, io.EOF) {
		t.Errorf("after the document came %v", err)
	}
}
