package packages

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
)

const (
	program = "syft"
	// maxDocument is some twenty times what syft writes for a whole distribution.
	maxDocument = 256 << 20
	maxMessage  = 64 << 10
)

// settings keep syft off the network, and off all files but the image's. They also leave out its list of every file.
const settings = `check-for-app-update: false
enrich: []
cache: {ttl: 0}
file: {metadata: {selection: none}}
golang: {search-local-mod-cache-licenses: false, search-local-vendor-licenses: false, search-remote-licenses: false, use-packages-lib: false}
java: {use-network: false, use-maven-local-repository: false}
javascript: {search-remote-licenses: false}
python: {search-remote-licenses: false}
`

// syft runs the program of that name, in a directory of its own.
type syft struct {
	path, version, dir string
}

func findSyft(ctx context.Context, dir string) (syft, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return syft{}, failure.Input.Errorf("listing the packages inside images needs the program %s, which is not on PATH; install it, for example from conda-forge. `bundler inspect --sbom` prints the bundle's own SBOM without it", program)
	}
	s := syft{path: path, dir: dir}
	if err := os.WriteFile(s.settingsFile(), []byte(settings), 0o600); err != nil {
		return syft{}, err
	}
	said, err := s.run(ctx, "version", "--output", "json")
	if err != nil {
		return syft{}, err
	}
	var about struct{ Version string }
	if json.Unmarshal(said, &about) != nil || about.Version == "" {
		return syft{}, failure.Input.Errorf("%s does not tell its version as syft does; install syft 1.8 or later", path)
	}
	s.version = about.Version
	return s, nil
}

func (s syft) settingsFile() string { return filepath.Join(s.dir, "syft.yaml") }

// scan lists the packages of the one image in an OCI layout.
func (s syft) scan(ctx context.Context, layout string) ([]byte, error) {
	return s.run(ctx, "scan", "--from", "oci-dir", layout, "--output", "cyclonedx-json@1.6")
}

// run ignores the user's settings for syft, since results are cached and signed as depending on the image alone.
func (s syft) run(ctx context.Context, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, s.path, append(args, "--config", s.settingsFile())...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SYFT_") })
	stdout, stderr := &bytesize.Buffer{Limit: maxDocument}, &bytesize.Buffer{Limit: maxMessage}
	cmd.Env = append(cmd.Env, "TMPDIR="+s.dir)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, stderr, time.Second
	if err := errors.Join(cmd.Run(), stdout.Err()); err != nil && ctx.Err() == nil {
		return nil, failure.Input.Errorf("%s failed (%w): %s", s.path, err, strings.TrimSpace(string(stderr.Bytes())))
	}
	return stdout.Bytes(), ctx.Err()
}
