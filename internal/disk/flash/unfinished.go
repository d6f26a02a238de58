package flash

import (
	"bytes"
	"context"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/disk/gpt"
)

// While a drive is written or wiped, the first sector of its ESP holds unfinishedMark, followed by the start of the real
// sector. Firmware finds no filesystem there, so the drive cannot boot without its name and secrets. One write of that
// sector, which a power cut cannot split, finishes the drive.
const (
	unfinishedMark = "bundler: this copy is unfinished"
	bootSectorSize = 512
)

// IsUnfinished reports whether a flash or an installation of the disk with this ESP was interrupted.
func IsUnfinished(esp io.ReaderAt) bool {
	return bytes.HasPrefix(bootSector(esp), []byte(unfinishedMark))
}

// bootSector returns zeros for a sector that cannot be read.
func bootSector(esp io.ReaderAt) []byte {
	sector := make([]byte, bootSectorSize)
	_, _ = esp.ReadAt(sector, 0)
	return sector
}

// markedSector returns the first sector that the ESP has while it is unfinished.
func markedSector(esp io.ReaderAt) []byte {
	return append([]byte(unfinishedMark), bootSector(unmarked{esp})...)[:bootSectorSize]
}

// unmarked reads an ESP as if it were finished.
type unmarked struct{ esp io.ReaderAt }

func (u unmarked) ReadAt(p []byte, offset int64) (int, error) {
	n, err := u.esp.ReadAt(p, offset)
	if offset >= bootSectorSize {
		return n, err
	}
	if start, marked := bytes.CutPrefix(bootSector(u.esp), []byte(unfinishedMark)); marked {
		sector := make([]byte, bootSectorSize)
		copy(sector, start)
		copy(sector[bootSectorSize-2:], "\x55\xaa")
		copy(p[:n], sector[offset:])
	}
	return n, err
}

// unfinished returns the image as it is written first: marked, and with zeros in place of its secrets.
func (img *Image) unfinished() *Image {
	first := *img
	first.patches = append(slices.Clone(img.patches), patch{img.esp.Offset, markedSector(img.ESP())})
	for _, r := range img.secrets {
		first.patches = append(first.patches, patch{r.Offset, make([]byte, r.Size)})
	}
	return &first
}

// finish completes a disk that holds the body of img.unfinished. Each step is durable before the next begins, so that
// secrets are never on a disk without a partition table.
func finish(ctx context.Context, disk Disk, img *Image) error {
	disk.Blank = false
	for _, step := range [][]gpt.Range{{img.head}, append([]gpt.Range{img.tail}, img.secrets...), {{Offset: img.esp.Offset, Size: bootSectorSize}}} {
		if err := transfer(ctx, disk, step, img.read, nil); err != nil {
			return err
		}
	}
	return nil
}
