package cmdutil

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/pkg/sign"
)

// DiskHelp follows ImageHelp in a command that also takes a disk.
const DiskHelp = "\nAny other file is a disk image, whose signature is FILE" + diskfile.Suffix + "."

// IsFile reports whether path leads to a regular file.
func IsFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// IsDisk reports whether a command that takes disks as well as bundles should take path for one.
func IsDisk(path string) bool { return IsFile(path) && !export.Is(path) && !export.IsPart(path) }

// verifyDisksIn checks the disks that build put beside a bundle. dir need not be a folder.
func verifyDisksIn(ctx context.Context, con *Console, dir string, keys []*sign.PublicKey) error {
	if !IsDir(dir) {
		return nil
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if diskfile.IsBuilt(entry.Name()) {
			err = errors.Join(err, verifyDisk(ctx, con, filepath.Join(dir, entry.Name()), keys))
		}
	}
	return err
}

func verifyDisk(ctx context.Context, con *Console, path string, keys []*sign.PublicKey) error {
	image, err := diskfile.Open(ctx, path, keys, diskfile.Progress(CheckProgress(con)))
	if err != nil {
		return err
	}
	defer image.Close()
	return con.Table([][]string{
		{"verified", path},
		{"digest", string(image.Digest)},
		{"signed by", "key " + image.Key.ID()},
		{"checked", bytesize.Size(image.Size)},
	})
}
