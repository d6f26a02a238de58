package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const versionVariable = "github.com/bundler/bundler/internal/base/version.stamped"

// run runs go for a platform, with none of the user's settings that would change a program.
func (r release) run(platform string, args ...string) (string, error) {
	system, arch, _ := strings.Cut(platform, "/")
	cmd := exec.Command(r.goCommand, args...)
	// Each value is explicit, because an empty one would fall back to what `go env -w` has set.
	cmd.Env = append(os.Environ(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0", "GOAMD64=v1", "GOARM64=v8.0",
		"GOFIPS140=off", "GOEXPERIMENT=,", "GOWORK=off", "GOFLAGS=-trimpath -buildvcs=false")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s for %s: %w", args[0], platform, err)
	}
	return string(out), nil
}

func (r release) compile(program, platform string) (file, error) {
	fmt.Fprintf(os.Stderr, "Compiling %s for %s\n", program, platform)
	dir, err := os.MkdirTemp("", "bundler-dist")
	if err != nil {
		return file{}, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, program)
	if _, err := r.run(platform, "build", "-ldflags", "-s -w -X "+versionVariable+"="+r.version, "-o", path, "./cmd/"+program); err != nil {
		return file{}, err
	}
	data, err := os.ReadFile(path)
	return file{data, true}, err
}

// modules returns the directory of each other module that the programs link, on either system.
func (r release) modules() (map[string]string, error) {
	dirs := map[string]string{}
	for _, platform := range []string{"linux/amd64", "darwin/arm64"} {
		out, err := r.run(platform, "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", "./cmd/...")
		if err != nil {
			return nil, err
		}
		for line := range strings.SplitSeq(out, "\n") {
			if module, dir, ok := strings.Cut(line, " "); ok {
				dirs[module] = dir
			}
		}
	}
	return dirs, nil
}
