package cli

import (
	"context"
	"os"

	"github.com/bundler/bundler/internal/disk"
	"github.com/bundler/bundler/internal/diskfile"
	"github.com/bundler/bundler/internal/qcow2"
)

const diskFormatsHelp = `--format raw and qcow2 write the bundle, and a disk that boots into it as
DIR/<name>-<arch>.<format>. The profile's os.base is its operating system.`

func diskFormatNames() (names []string) {
	for _, format := range diskfile.Formats {
		names = append(names, string(format))
	}
	return names
}

// convert writes the raw disk to file in another format.
func (d *disks) convert(ctx context.Context, _ diskfile.Format, file, raw *os.File, _ disk.Written) error {
	return qcow2.Write(ctx, file, raw)
}
