// Command dist builds and packs a release. `make dist` runs it from the project's top directory.
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const sumsFile = "SHA256SUMS"

func main() {
	var r release
	flag.StringVar(&r.goCommand, "go", "go", "the go `command`")
	flag.StringVar(&r.version, "version", "", "what the programs call themselves")
	dir := flag.String("o", "dist", "the `directory` to write into")
	flag.Parse()
	if err := r.write(*dir, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

type release struct {
	goCommand, version string
}

var (
	versionForm  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._+-]*$`)
	platformForm = regexp.MustCompile(`^(linux|darwin)/(amd64|arm64)$`)
)

func (r release) check(platforms []string) error {
	if !versionForm.MatchString(r.version) {
		return fmt.Errorf("the version %q cannot be part of a file's name; set VERSION to one such as v1.2.3", r.version)
	}
	if len(platforms) == 0 {
		return errors.New("PLATFORMS is empty; name one such as linux/amd64")
	}
	for _, platform := range platforms {
		if !platformForm.MatchString(platform) {
			return fmt.Errorf("cannot build for %q; PLATFORMS takes linux or darwin, a slash, and amd64 or arm64", platform)
		}
	}
	return nil
}

// write puts a tarball for each platform in dir, and then their checksums.
func (r release) write(dir string, platforms []string) error {
	if err := r.check(platforms); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// A run that fails must not leave old checksums beside new tarballs.
	if err := os.Remove(filepath.Join(dir, sumsFile)); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	common, err := r.commonFiles()
	if err != nil {
		return err
	}
	var sums strings.Builder
	for _, platform := range platforms {
		files := maps.Clone(common)
		if files["bundler"], err = r.compile("bundler", platform); err != nil {
			return err
		}
		top := "bundler-" + r.version + "-" + strings.Replace(platform, "/", "-", 1)
		name := top + ".tar.gz"
		sum, err := pack(filepath.Join(dir, name), top, files)
		if err != nil {
			return err
		}
		fmt.Println(filepath.Join(dir, name))
		fmt.Fprintf(&sums, "%x  %s\n", sum, name)
	}
	return os.WriteFile(filepath.Join(dir, sumsFile), []byte(sums.String()), 0o644)
}
