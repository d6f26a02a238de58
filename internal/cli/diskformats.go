package cli

import (
	"context"
	"os"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/build/osimage"
	"github.com/bundler/bundler/internal/build/osimage/installiso"
	"github.com/bundler/bundler/internal/disk/qcow2"
)

const diskFormatsHelp = `--format raw and qcow2 write the bundle, and a disk that boots into it as
DIR/<name>-<arch>.<format>. The profile's os.base is its operating system.
--format iso writes that disk as an installer, for a CD, virtual media or a stick.`

func diskFormatNames() (names []string) {
	for _, format := range diskfile.Formats {
		names = append(names, string(format))
	}
	return names
}

// convert writes the raw disk to file in another format.
func (d *disks) convert(ctx context.Context, format diskfile.Format, file, raw *os.File, written osimage.Written) error {
	if format == diskfile.ISO {
		return installiso.Write(ctx, file, installiso.Input{Raw: raw, Table: written.Table, Parts: written.Parts, Rule: d.profile.OS.Install, Sign: d.secureBoot.Sign})
	}
	return qcow2.Write(ctx, file, raw)
}
