package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/pkg/store"
)

const (
	// payloadSize is too small for a download to be spread over connections, so counts of bytes are exact.
	payloadSize = 256 << 10
	toolsURL    = "https://files.example.com/tools.tar"
)

var (
	// toolsTar is not compressed, so that only its digest can show damage.
	toolsTar   = fakeos.Pack(fakeos.File("tool", 0o755, strings.Repeat("tool", payloadSize/4)))
	toolsEntry = fmt.Sprintf("url: %q, sha256: %s", toolsURL, store.BlobOf(toolsTar).Digest.Hex())
	appSpec    = images.Spec{Arches: []string{"amd64"}, LayerSize: payloadSize}
	appLayer   = appSpec.Parts("reg.test/app:v1")[0]
	// nextProfile needs a download of each kind that smallProfile does not.
	nextProfile = "apiVersion: bundler/v1\nname: edge\nrke2: {version: v1.34.4+rke2r1}\n" +
		"images: {include: [reg.test/app:v1]}\nfiles: [{path: /opt/tools.tar, " + toolsEntry + "}]\n"
)

// faultSite is a directory in which smallProfile has been built into out, and edge.yaml then changed to nextProfile.
type faultSite struct {
	t          *testing.T
	dir, cache string
	upstream   *upstream.Server
	registry   *images.Registry
}

func newFaultSite(t *testing.T) *faultSite {
	t.Helper()
	if testing.Short() {
		t.Skip("runs several builds as processes of their own")
	}
	t.Parallel()
	s := &faultSite{t, t.TempDir(), t.TempDir(), upstream.Start(t), images.Start(t)}
	s.check(errors.Join(
		s.upstream.Release(upstream.Release{Tag: "v1.34.3+rke2r1"}),
		s.upstream.Release(upstream.Release{Tag: "v1.34.4+rke2r1", Payload: payloadSize}),
		s.upstream.File(toolsURL, toolsTar), writePlainKeys(s.path("a")),
	))
	s.registry.Generate(appSpec)
	s.write("edge.yaml", smallProfile)
	s.build()
	s.write("edge.yaml", nextProfile)
	s.upstream.Reset()
	return s
}

// download is a file that nextProfile needs.
type download struct {
	server *faults.Injector
	path   string
	size   int64
}

func (s *faultSite) downloads() map[string]download {
	const core = "rke2-images-core.linux-amd64.tar.zst"
	info := ocitest.Must(os.Stat(s.upstream.Path("https://github.com/rancher/rke2/releases/download/v1.34.4+rke2r1/" + core)))
	return map[string]download{
		"release": {s.upstream.Injector, core, info.Size()},
		"file":    {s.upstream.Injector, "tools.tar", int64(len(toolsTar))},
		"layer":   {s.registry.Injector, string(appLayer.Digest), appLayer.Size},
	}
}

func (d download) meets(f faults.Fault) {
	f.Path = d.path
	d.server.Add(f)
}

func (s *faultSite) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *faultSite) path(name string) string { return filepath.Join(s.dir, name) }

func (s *faultSite) write(name, text string) {
	s.t.Helper()
	s.check(os.WriteFile(s.path(name), []byte(text), 0o644))
}

// command runs the bundler that TestMain puts on PATH.
func (s *faultSite) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), "bundler", args...)
	cmd.Dir = s.dir
	cmd.Env = []string{
		"HOME=" + s.path("home"), "BUNDLER_CACHE_DIR=" + s.cache, "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + os.Getenv("GOCOVERDIR"),
		"BUNDLER_MIRROR=" + s.upstream.Mirror(), "BUNDLER_REGISTRY_MIRROR=" + s.registry.Mirror(),
	}
	return cmd
}

func (s *faultSite) exits(code int, args ...string) string {
	s.t.Helper()
	cmd := s.command(args...)
	said, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		s.t.Fatalf("bundler %s: %v, want exit code %d\n%s", args, err, code, said)
	}
	return string(said)
}

var (
	buildEdge  = []string{"build", "edge.yaml", "--key", "a.key", "-o", "out"}
	digestLine = regexp.MustCompile(`(?m)^digest +sha256:\w+`)
)

// build returns what a build said whose result verifies.
func (s *faultSite) build() string {
	s.t.Helper()
	said := s.exits(0, buildEdge...)
	s.exits(0, "verify", "out", "--key", "a.pub")
	return said
}

// failsHarmlessly runs a command that must say reason and change no file: no output, no lock, no signature.
func (s *faultSite) failsHarmlessly(code int, reason string, args ...string) {
	s.t.Helper()
	before := s.files(".")
	if said := s.exits(code, args...); !strings.Contains(said, reason) {
		s.t.Errorf("bundler %s does not say %q:\n%s", args, reason, said)
	}
	s.wantFiles(".", before)
}

func (s *faultSite) files(dir string) map[string]store.Digest {
	s.t.Helper()
	found, root := map[string]store.Digest{}, os.DirFS(s.path(dir))
	s.check(fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if found[name] = ""; err == nil && !entry.IsDir() {
			found[name] = store.BlobOf(ocitest.Must(fs.ReadFile(root, name))).Digest
		}
		return err
	}))
	return found
}

func (s *faultSite) wantFiles(dir string, want map[string]store.Digest) {
	s.t.Helper()
	got := s.files(dir)
	for name, digest := range want {
		if now, ok := got[name]; !ok || now != digest {
			s.t.Errorf("%s has changed or is gone", filepath.Join(dir, name))
		}
	}
	for name := range got {
		if _, ok := want[name]; !ok {
			s.t.Errorf("%s has appeared", filepath.Join(dir, name))
		}
	}
}

// wantAsIfUndisturbed compares a build with one of the same profile that has a directory, lock and cache of its own.
func (s *faultSite) wantAsIfUndisturbed(profile, out string) {
	s.t.Helper()
	fresh := *s
	fresh.dir, fresh.cache = s.t.TempDir(), s.t.TempDir()
	s.upstream.Reset()
	s.registry.Reset()
	fresh.write("edge.yaml", string(ocitest.Must(os.ReadFile(s.path(profile)))))
	fresh.exits(0, "build", "edge.yaml", "--key", s.path("a.key"), "-o", "out")
	verified := func(dir string) string { return s.exits(0, "verify", dir, "--key", "a.pub") }
	if got, want := verified(out), verified(fresh.path("out")); digestLine.FindString(got) != digestLine.FindStringSubmatch(want)[0] {
		s.t.Errorf("the bundle is\n%s\nwant\n%s", got, want)
	}
	if got, want := len(s.files(out)), len(fresh.files("out")); got != want {
		s.t.Errorf("%s holds %d files, want %d", out, got, want)
	}
}

// flip changes one bit of a file where it lies. With keepTime it does so as a failing disk would.
func (s *faultSite) flip(path string, offset int64, keepTime bool) {
	s.t.Helper()
	info, data := ocitest.Must(os.Stat(path)), ocitest.Must(os.ReadFile(path))
	data[offset] ^= 1
	s.check(errors.Join(os.Chmod(path, 0o644), os.WriteFile(path, data, 0), os.Chmod(path, info.Mode())))
	if keepTime {
		s.check(os.Chtimes(path, info.ModTime(), info.ModTime()))
	}
}

func (s *faultSite) cached(digest store.Digest) string {
	return filepath.Join(s.cache, "blobs", "sha256", digest.Hex())
}
