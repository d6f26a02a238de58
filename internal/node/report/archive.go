package report

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/bundler/bundler/internal/base/failure"
)

const (
	topDir = "bundler-report/"
	// readme is the archive's first member, by which a report is recognised.
	readme = "README.txt"

	introduction = `This is a report on one node, made by bundler-node report.
Where a secret was, or might have been, it says ` + removed + `. Only the end of each log is included.
`
)

// CheckOutput fails unless path is a new file, an empty file or an earlier report.
func CheckOutput(path string) error {
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return failure.Input.Errorf("cannot write %s, since there is no directory %s; create it, or choose another path", path, filepath.Dir(path))
	}
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return failure.Input.Errorf("%w; choose another path", err)
	case !info.Mode().IsRegular() || info.Size() > 0 && !isReport(path):
		return failure.Input.Errorf("%s exists and is not a report, so it is not replaced; name a new file, such as report.tar.gz", path)
	}
	return nil
}

func isReport(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		return false
	}
	first, err := tar.NewReader(unpacked).Next()
	return err == nil && first.Name == topDir+readme
}

// Write atomically writes the report to path, as a tar.gz that only its owner can read, and returns its size.
func (r *Report) Write(path string) (int64, error) {
	packed, err := r.pack()
	if err != nil {
		return 0, err
	}
	if err := CheckOutput(path); err != nil {
		return 0, err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err == nil {
		defer func() { _ = file.Cleanup() }()
		_, err = file.Write(packed)
	}
	if err == nil {
		err = file.CloseAtomicallyReplace()
	}
	if err != nil {
		return 0, fmt.Errorf("cannot write %s: %w; choose a writable directory with free space", path, err)
	}
	return int64(len(packed)), nil
}

func (r *Report) pack() ([]byte, error) {
	notes := introduction
	if len(r.Gaps) > 0 {
		notes += "\nNot collected:\n- " + strings.Join(r.Gaps, "\n- ") + "\n"
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for _, file := range append([]File{{readme, notes}}, r.Files...) {
		if err := archive.WriteHeader(&tar.Header{Name: topDir + file.Name, Mode: 0o600, Size: int64(len(file.Text)), ModTime: r.Made}); err != nil {
			return nil, err
		}
		if _, err := archive.Write([]byte(file.Text)); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressor.Close())
	return packed.Bytes(), err
}
