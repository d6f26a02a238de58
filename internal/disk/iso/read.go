package iso

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/bundler/bundler/internal/disk/gpt"
)

// ErrForeign means that a file or a drive does not hold an ISO that Write made.
var ErrForeign = errors.New("not an ISO that bundler built")

// Head is what a volume's metadata says. The file or drive may be shorter or longer than Size.
type Head struct {
	Label, ID string
	Size      int64
	Boot      gpt.Range
}

// ReadHead parses the first 34 KiB of r, and reads no further.
func ReadHead(r io.ReaderAt) (Head, error) {
	b := make([]byte, (primaryBlock+1)*block)
	if n, err := r.ReadAt(b, 0); n < len(b) && errors.Is(err, io.EOF) {
		return Head{}, ErrForeign
	} else if n < len(b) {
		return Head{}, err
	}
	primary := b[primaryBlock*block:]
	text := func(field []byte) string { return strings.TrimRight(string(field), " ") }
	h := Head{
		Label: text(primary[labelAt : labelAt+32]), ID: text(primary[idAt:idEnd]), Size: int64(le.Uint32(primary[sizeAt:])) * block,
		Boot: gpt.Range{Offset: int64(le.Uint32(b[entryAt+8:])) * SectorSize, Size: int64(le.Uint32(b[entryAt+12:])) * SectorSize},
	}
	if !bytes.HasPrefix(primary, []byte("\x01"+magic)) || b[entryAt+4] != efi || h.Boot.Offset < HeadSize || h.Boot.Size == 0 || h.Boot.End() > h.Size {
		return Head{}, ErrForeign
	}
	return h, nil
}
