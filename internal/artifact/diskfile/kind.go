package diskfile

import (
	"errors"
	"io"
	"strings"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
)

// magics are the signatures of qcow2, of a GPT with 512-byte or 4096-byte sectors, and of ISO 9660.
var magics = []struct {
	offset int64
	text   string
}{{0, "QFI\xfb"}, {512, "EFI PART"}, {4096, "EFI PART"}, {32769, "CD001"}}

// CheckKind refuses a file that is plainly no disk image, such as a profile or a signature.
func CheckKind(path string) error {
	file, _, err := openRegular(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for _, magic := range magics {
		found := make([]byte, len(magic.text))
		if _, err := file.ReadAt(found, magic.offset); err != nil && !errors.Is(err, io.EOF) {
			return failure.Input.Mark(err)
		}
		if string(found) == magic.text {
			return nil
		}
	}
	if site.Is(path) {
		return failure.Input.Errorf("%s describes a site, and is not a disk image; name the disk here, and give the site file with --site", path)
	}
	if strings.HasSuffix(path, Suffix) {
		return failure.Input.Errorf("%s is a signature; name the image beside it", path)
	}
	return failure.Input.Errorf("%s is a file but not a disk image; name a disk from `bundler build --format raw`, unpacked if it was compressed. A bundle is a directory, such as dist/NAME/oci, or a file from `bundler export`", path)
}
