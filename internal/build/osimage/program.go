package osimage

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const (
	programName    = "bundler-node"
	maxProgramSize = 256 << 20 // about twenty times the real size
)

var machines = map[rke2.Arch]elf.Machine{rke2.AMD64: elf.EM_X86_64, rke2.ARM64: elf.EM_AARCH64}

// ProgramsIn lists the paths in dir at which to look for the node program for arch.
func ProgramsIn(dir string, arch rke2.Arch) []string {
	return []string{filepath.Join(dir, programName+"-linux-"+string(arch)), filepath.Join(dir, programName)}
}

// NodeProgram returns the content of the first of paths that can serve as /init: a static Linux program for arch.
func NodeProgram(paths []string, arch rke2.Arch) ([]byte, error) {
	var reasons []error
	for _, path := range paths {
		program, err := readProgram(path, arch)
		if err == nil {
			return program, nil
		}
		reasons = append(reasons, err)
	}
	return nil, failure.Input.Errorf("%s for %s:\n%w\nbuild it with `make install`, or with `CGO_ENABLED=0 GOOS=linux GOARCH=%[2]s go build ./cmd/%[1]s` and --node-binary",
		programName, arch, errors.Join(reasons...))
}

func readProgram(path string, arch rke2.Arch) ([]byte, error) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, os.ErrNotExist):
		return nil, fmt.Errorf("there is no %s", path)
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > maxProgramSize:
		return nil, fmt.Errorf("%s is not a file of at most %d MiB", path, maxProgramSize>>20)
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	switch file, err := elf.NewFile(bytes.NewReader(program)); {
	case err != nil:
		return nil, fmt.Errorf("%s is not a Linux program", path)
	case file.Machine != machines[arch]:
		return nil, fmt.Errorf("%s is for another architecture (%s)", path, file.Machine)
	case slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }):
		return nil, fmt.Errorf("%s is not static, and the initrd holds no libraries", path)
	}
	if info, err := buildinfo.Read(bytes.NewReader(program)); err == nil && filepath.Base(info.Path) == "bundler" {
		return nil, fmt.Errorf("%s is bundler itself", path)
	}
	return program, nil
}
