package shell

import (
	"context"
	"os"

	"github.com/bundler/bundler/internal/bytesize"
	"github.com/bundler/bundler/internal/diskfile"
	"github.com/bundler/bundler/pkg/sign"
)

// DiskHelp follows ImageHelp in a command that also takes a disk.
const DiskHelp = "\nA file is a disk image, whose signature is FILE" + diskfile.Suffix + "."

// IsFile reports whether path leads to a regular file.
func IsFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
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
