package userfile

import (
	"errors"
	"io/fs"
	"os"

	"github.com/bundler/bundler/internal/base/failure"
)

// Guard decides which existing files a command may replace. The zero value is usable.
type Guard struct {
	// Inputs are the files and directories that the command reads. Not even Force lets it replace one.
	Inputs []string
	// Force lets the command replace a file that bundler did not write.
	Force bool
}

// Objection says why the file at path must not be replaced, such as "is not an export". It returns "" if the file is
// earlier output of the same kind.
type Objection func(path string) string

// CheckInputs refuses an output that is an input, is inside one, or contains one.
func (g Guard) CheckInputs(output string) error {
	for _, input := range g.Inputs {
		if Exists(input) && Overlap(output, input) {
			return failure.Input.Errorf("writing %s would change %s, which this command reads; choose another place with -o", output, input)
		}
	}
	return nil
}

// CheckFile refuses to overwrite path if data would be lost. An empty file, as mktemp leaves, may be replaced.
func (g Guard) CheckFile(path string, object Objection) error {
	if err := g.CheckInputs(path); err != nil {
		return err
	}
	info, err := os.Lstat(path)
	var objection string
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return failure.Input.Errorf("%w; choose another place with -o", err)
	case info.Mode().Type() == fs.ModeSymlink:
		objection = "is a symbolic link"
	case !info.Mode().IsRegular():
		return failure.Input.Errorf("%s is there already and is not a file; move it away, or choose another place with -o", path)
	case info.Size() > 0 && !g.Force:
		objection = object(path)
	}
	if objection != "" && !g.Force {
		return failure.Input.Errorf("%s is there already and %s, so it would be lost; choose another place with -o, or pass --force to replace it", path, objection)
	}
	return nil
}
