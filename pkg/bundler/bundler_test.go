package bundler_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"debug/elf"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/bundler"
	"github.com/bundler/bundler/pkg/sign"
)

const edge = "apiVersion: bundler/v1\nname: edge\nrke2: {version: v1.34.3+rke2r1}\n"

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// exampleProject writes a profile and a key into a new directory, and serves what the profile names.
func exampleProject() (dir, mirror string, cleanUp func()) {
	dir = ocitest.Must(os.MkdirTemp("", "bundler-example"))
	key := ocitest.Must(x509.MarshalPKCS8PrivateKey(ocitest.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
	check(os.WriteFile(filepath.Join(dir, "release.key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	check(os.WriteFile(filepath.Join(dir, "edge.yaml"), []byte(edge), 0o600))
	prof, _, err := profile.Load(filepath.Join(dir, "edge.yaml"))
	check(err)
	site := upstream.Site{Dir: filepath.Join(dir, "upstream")}
	check(site.Satisfy(prof, 1<<10))
	server := httptest.NewServer(site)
	return dir, server.URL, func() {
		server.Close()
		check(os.RemoveAll(dir))
	}
}

type project struct {
	dir, profile string
	options      bundler.BuildOptions
	trust        bundler.VerifyOptions
}

func newProject(t *testing.T) project {
	dir, mirror, cleanUp := exampleProject()
	t.Cleanup(cleanUp)
	signer := ocitest.NewSigner(t)
	return project{
		dir: dir, profile: filepath.Join(dir, "edge.yaml"),
		options: bundler.BuildOptions{
			Signers: []*sign.Signer{signer}, Dir: filepath.Join(dir, "out"), CacheDir: filepath.Join(dir, "cache"),
			Network: bundler.Network{Mirrors: []string{"*=" + mirror}},
		},
		trust: bundler.VerifyOptions{Keys: []*sign.PublicKey{signer.PublicKey()}},
	}
}

func TestABuildReportsItsDownloadsAndWarnings(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	check(os.WriteFile(p.profile, []byte(edge+"files: [{path: /etc/motd, content: hello}]\nwaive: [nothing/at-all]\n"), 0o600))
	// The race detector would show callbacks that ran at once.
	steps, warnings := map[string]bundler.Progress{}, ""
	p.options.OnProgress = func(progress bundler.Progress) { steps[progress.Step] = progress }
	p.options.OnWarning = func(message string) { warnings += message + "\n" }
	built := ocitest.Must(bundler.Build(t.Context(), p.profile, p.options))

	if last := steps["fetching rke2.linux-amd64.tar.gz"]; last.Total == 0 || last.Done != last.Total {
		t.Errorf("the last reports are %v", steps)
	}
	if !strings.Contains(warnings, "nothing/at-all") {
		t.Errorf("the warnings are %q", warnings)
	}
	b := ocitest.Must(bundler.Open(t.Context(), p.options.Dir, bundler.OpenOptions{}))
	if b.Digest != built.Digest || b.Size == 0 || len(b.Platforms) != 1 || len(b.Platforms[0].Images) == 0 {
		t.Errorf("built %+v, and opened %+v", built, b)
	}
}

func TestErrorsHaveTheKindsOfTheExitCodes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spoil func(*project)
		want  error
	}{
		"no signer":          {func(p *project) { p.options.Signers = nil }, bundler.ErrInput},
		"no profile":         {func(p *project) { p.profile += ".missing" }, bundler.ErrInput},
		"no lock":            {func(p *project) { p.options.Locked = true }, bundler.ErrInput},
		"an unknown format":  {func(p *project) { p.options.Formats = []bundler.Format{"vhd"} }, bundler.ErrInput},
		"a malformed mirror": {func(p *project) { p.options.Network.RegistryMirrors = []string{"nonsense"} }, bundler.ErrInput},
		"an empty mirror":    {func(p *project) { p.options.Network.Mirrors[0] += "/nothing" }, bundler.ErrNetwork},
	} {
		p := newProject(t)
		c.spoil(&p)
		_, err := bundler.Build(t.Context(), p.profile, p.options)
		for _, kind := range []error{bundler.ErrInput, bundler.ErrNetwork, bundler.ErrVerification} {
			if errors.Is(err, kind) != errors.Is(c.want, kind) {
				t.Errorf("%s: got %v, want only %v", name, err, c.want)
			}
		}
		if _, err := os.Stat(filepath.Join(p.dir, "edge.lock")); err == nil {
			t.Errorf("%s: the failed build wrote a lock", name)
		}
	}
}

func TestVerifyCoversTheDisksBesideABundle(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("a disk takes a second to write and hash")
	}
	p := newProject(t)
	check(os.WriteFile(p.profile, []byte(edge+"os: {base: base.tar, login: none}\n"), 0o600))
	check(os.WriteFile(filepath.Join(p.dir, "base.tar"), fakeos.Tar(rke2.AMD64), 0o600))
	check(os.WriteFile(filepath.Join(p.dir, "bundler-node"), fakeos.ELF(rke2.AMD64, elf.ET_EXEC), 0o700))
	p.options.Formats, p.options.NodePrograms = []bundler.Format{bundler.FormatQcow2}, []string{p.dir}
	built := ocitest.Must(bundler.Build(t.Context(), p.profile, p.options))
	if len(built.Disks) != 1 {
		t.Fatalf("built %+v", built)
	}
	if got, err := bundler.Verify(t.Context(), p.options.Dir, p.trust); err != nil || got.Digest != built.Digest || got.Key != p.trust.Keys[0] {
		t.Errorf("got %+v, %v", got, err)
	}
	ocitest.FlipByte(t, built.Disks[0])
	for _, location := range []string{p.options.Dir, built.Disks[0]} {
		_, err := bundler.Verify(t.Context(), location, p.trust)
		expect.Error(t, err, bundler.ErrVerification)
	}
}

func TestVerifyWithNoKeyIsAnError(t *testing.T) {
	t.Parallel()
	_, err := bundler.Verify(t.Context(), "../../testdata/v1/bundle", bundler.VerifyOptions{})
	expect.Error(t, err, bundler.ErrInput, "sign.LoadPublicKey")
}

// A caller may run for months, unlike a command. This test is not parallel, since it counts the process's files.
func TestAnExportIsClosedAgain(t *testing.T) {
	before, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Skip("only Linux lists the open files here")
	}
	// Otherwise the collector would close them.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	trust := bundler.VerifyOptions{Keys: []*sign.PublicKey{ocitest.Must(sign.LoadPublicKey(t.Context(), "../../testdata/v1/update/key.pub"))}}
	for range 20 {
		ocitest.Must(bundler.Verify(t.Context(), "../../testdata/v1/update/update.tar", trust))
		_, err := bundler.Open(t.Context(), "../../testdata/v1/update/update.tar", bundler.OpenOptions{})
		expect.Error(t, err, bundler.ErrInput, "an update for disks")
	}
	if after := ocitest.Must(os.ReadDir("/proc/self/fd")); len(after) >= len(before)+20 {
		t.Errorf("%d files were open, and now %d are", len(before), len(after))
	}
}
