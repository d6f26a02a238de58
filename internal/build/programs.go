package build

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/build/osimage"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// FindNodePrograms returns bundler-node for each architecture, from the given files and directories or else from
// beside this program. purpose names what needs it, for the error.
func FindNodePrograms(given []string, arches []rke2.Arch, purpose string) (map[rke2.Arch][]byte, error) {
	if len(given) == 0 {
		self, err := os.Executable()
		if err == nil {
			self, err = filepath.EvalSymlinks(self)
		}
		if err != nil {
			return nil, err
		}
		given = []string{filepath.Dir(self)}
	}
	programs := map[rke2.Arch][]byte{}
	for _, arch := range arches {
		var paths []string
		for _, path := range given {
			if userfile.IsDir(path) {
				paths = append(paths, osimage.ProgramsIn(path, arch)...)
			} else {
				paths = append(paths, path)
			}
		}
		program, err := osimage.NodeProgram(paths, arch)
		if err != nil {
			return nil, fmt.Errorf("%s needs %w", purpose, err)
		}
		programs[arch] = program
	}
	return programs, nil
}
