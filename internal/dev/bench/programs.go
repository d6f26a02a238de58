package main

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

// A source is where programs come from: a directory that scripts/bench.sh fills, or Debian's packages.
type source string

const (
	debian source = ""
	tools  source = "tools"
)

func kubernetes(version string) source { return source("kubernetes-" + version) }
func helm(version string) source       { return source("helm-" + version) }

// shelf hands out real programs as members of tar archives. After a failure it hands out empty ones, and *err says why.
type shelf struct {
	// dir holds the sources. If it is empty, every program is taken from PATH.
	dir string
	// base is a Debian root filesystem, as a tar archive.
	base string
	// scale is the share of each program that is kept.
	scale float64
	// err is shared with the shelves that cut returns.
	err *error
}

func (s shelf) cut(scale float64) shelf {
	s.scale = scale
	return s
}

func (s shelf) fail(err error) {
	if *s.err == nil {
		*s.err = err
	}
}

// programs puts the programs of a source into a directory of the archive.
func (s shelf) programs(dir string, from source, names ...string) (members []member) {
	for _, name := range names {
		members = append(members, member{Name: path.Join(dir, name), Mode: 0o755, Parts: []span{s.program(from, name)}})
	}
	return members
}

func (s shelf) program(from source, name string) span {
	file, remedy := filepath.Join(s.dir, string(from), "bin", name), "run make bench-setup"
	if from == debian || s.dir == "" {
		file, remedy = name, "install it, as .ci/run does"
	}
	var whole span
	file, err := exec.LookPath(file)
	if err == nil {
		whole, err = spanOf(file)
	}
	if err != nil {
		s.fail(fmt.Errorf("%w; %s", err, remedy))
	}
	whole.Size = int64(float64(whole.Size) * s.scale)
	return whole
}

// debianFiles returns the base's first files below any of the directories, until they pass a size, which is scaled.
func (s shelf) debianFiles(size int64, dirs ...string) []member {
	members, err := filesIn(s.base, int64(float64(size)*s.scale), dirs)
	if err != nil {
		s.fail(fmt.Errorf("reading the Debian base: %w; make one with make base", err))
	}
	return members
}

func filesIn(archive string, size int64, dirs []string) (members []member, err error) {
	part, err := spanOf(archive)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(archive)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for reader := tar.NewReader(file); size > 0; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		name := path.Clean(header.Name)
		if header.Typeflag != tar.TypeReg || !isBelow(name, dirs) {
			continue
		}
		if part.Offset, err = file.Seek(0, io.SeekCurrent); err != nil {
			return nil, err
		}
		part.Size = header.Size
		members = append(members, member{Name: name, Mode: 0o755, Parts: []span{part}})
		size -= header.Size
	}
	return members, nil
}

func isBelow(name string, dirs []string) bool {
	for _, dir := range dirs {
		if strings.HasPrefix(name, dir+"/") {
			return true
		}
	}
	return false
}
