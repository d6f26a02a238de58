// Command demo builds a shipped profile against the stand-in upstream, and shows
// the result. `make demo` runs it from the project's top directory.
package main

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/profile"
)

const (
	program = "bin/bundler"
	shipped = "profiles/server.yaml"
	dir     = "dist/demo"
	payload = 8 << 20
)

func main() {
	if err := demo(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func demo() error {
	site, err := prepare()
	if err != nil {
		return err
	}
	server := httptest.NewServer(site)
	defer server.Close()
	fmt.Printf("Building %s in %s. A stand-in on loopback plays the internet.\n", shipped, dir)
	fmt.Println(`The signing key is made for this run, with the password "demo".`)

	for _, args := range [][]string{
		{"keygen", "--output-key-prefix", "demo"},
		{"build", "server.yaml", "-o", "bundle", "--key", "demo.key", "--cache-dir", "cache", "--mirror", "*=" + server.URL},
		{"verify", "bundle/oci", "--key", "demo.pub"},
		{"inspect", "bundle/oci"},
		{"extract", "bundle/oci", "node", "--key", "demo.pub"},
	} {
		if err := bundler(args...); err != nil {
			return err
		}
	}
	fmt.Printf("\nWhat a node gets, in %s/node:\n", dir)
	if err := list(os.DirFS(filepath.Join(dir, "node"))); err != nil {
		return err
	}
	fmt.Printf(`
The lock, the bundle and its signature are real. The payloads are STAND-INS:
rke2 is a shell script and the images are random bytes, so this runs no cluster.
For the real thing, with internet access:

    %s build %s
`, program, shipped)
	return nil
}

// prepare works on a copy of the profile, so that no lock of stand-ins lands beside the shipped one.
func prepare() (upstream.Site, error) {
	site := upstream.Site{Dir: filepath.Join(dir, "upstream")}
	prof, _, err := profile.Load(shipped)
	if err != nil {
		return site, err
	}
	text, err := os.ReadFile(shipped)
	if err != nil {
		return site, err
	}
	if err := os.RemoveAll(dir); err != nil {
		return site, err
	}
	if err := site.Satisfy(prof, payload); err != nil {
		return site, err
	}
	return site, os.WriteFile(filepath.Join(dir, "server.yaml"), text, 0o644)
}

// bundler runs with none of the user's proxies, settings, keys or caches.
func bundler(args ...string) error {
	path, pathErr := filepath.Abs(program)
	home, homeErr := filepath.Abs(filepath.Join(dir, "home"))
	if err := errors.Join(pathErr, homeErr); err != nil {
		return err
	}
	line := "bundler"
	for _, arg := range args {
		if strings.Contains(arg, "*") {
			arg = "'" + arg + "'"
		}
		line += " " + arg
	}
	fmt.Printf("\n$ %s\n", line)
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, os.Stdout, os.Stderr
	cmd.Env = []string{"HOME=" + home, "TERM=" + os.Getenv("TERM"), "COSIGN_PASSWORD=demo"}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", line, err)
	}
	return nil
}

func list(tree fs.FS) error {
	return fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		fmt.Printf("  %s %9s  /%s\n", info.Mode(), bytesize.Size(info.Size()), name)
		return nil
	})
}
