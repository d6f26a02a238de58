package main

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/bundler/bundler/internal/cli"
)

type file struct {
	data       []byte
	executable bool
}

// tree holds files by their paths in a tarball.
type tree map[string]file

var (
	// shipped holds the patterns of the files to copy from the checkout. Each must match something.
	shipped = []string{
		"CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "README.md", "SECURITY.md",
		"docs/*.md", "docs/*/*.md", "docs/*.json", "profiles/*.yaml", "profiles/sites/*.yaml", "scripts/base*.sh",
	}
	completions = map[string]string{"bash": "bundler.bash", "zsh": "_bundler", "fish": "bundler.fish"}
	licenceName = regexp.MustCompile(`(?i)^((un)?licen[cs]e|notice|copying)([.-](md|txt|mit|apache))?$`)
)

// commonFiles returns what every platform's tarball holds.
func (r release) commonFiles() (files tree, err error) {
	files = tree{}
	for _, arch := range []string{"amd64", "arm64"} {
		if files["bundler-node-linux-"+arch], err = r.compile("bundler-node", "linux/"+arch); err != nil {
			return nil, err
		}
	}
	if err := files.addSources(os.DirFS(".")); err != nil {
		return nil, err
	}
	if err := files.addCompletions(); err != nil {
		return nil, err
	}
	modules, err := r.modules()
	if err != nil {
		return nil, err
	}
	for module, dir := range modules {
		if err := files.addLicences(module, os.DirFS(dir)); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func (t tree) addSources(source fs.FS) error {
	for _, pattern := range shipped {
		names, _ := fs.Glob(source, pattern)
		if len(names) == 0 {
			return fmt.Errorf("found no %s; run this in the project's top directory", pattern)
		}
		for _, name := range names {
			// Skip hidden files, such as the ._ files that macOS leaves beside others.
			if strings.HasPrefix(path.Base(name), ".") {
				continue
			}
			data, err := fs.ReadFile(source, name)
			if err != nil {
				return err
			}
			t[name] = file{data, path.Ext(name) == ".sh"}
		}
	}
	return nil
}

func (t tree) addCompletions() error {
	for shell, name := range completions {
		var script bytes.Buffer
		if cli.Main(context.Background(), []string{"completion", shell}, nil, &script, os.Stderr) != 0 {
			return fmt.Errorf("bundler completion %s failed", shell)
		}
		t["completions/"+name] = file{data: script.Bytes()}
	}
	return nil
}

// addLicences adds the texts that must go with a copy of a module's code.
func (t tree) addLicences(module string, source fs.FS) error {
	entries, err := fs.ReadDir(source, ".")
	if err != nil {
		return fmt.Errorf("%s: %w", module, err)
	}
	for _, entry := range entries {
		if entry.IsDir() || !licenceName.MatchString(entry.Name()) {
			continue
		}
		data, err := fs.ReadFile(source, entry.Name())
		if err != nil {
			return fmt.Errorf("%s: %w", module, err)
		}
		t[path.Join("licenses", module, entry.Name())] = file{data: data}
	}
	return nil
}
