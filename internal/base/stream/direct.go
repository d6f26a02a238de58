package stream

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// directAlignment suits drives with sectors of 512 bytes and of 4 KiB.
const directAlignment = 4 << 10

// Direct is Eager for a file that this machine is not about to read. Where it can, it writes past the page cache, which
// costs a fraction of the processor's time. Each such write waits for the drive, so put a large Writer in front of it.
// From the first write that is small or not a whole number of blocks, it uses the page cache. The file must
// still be synced.
func Direct(file *os.File) io.Writer { return &direct{eager: eager{file: file}} }

type direct struct {
	eager
	// on says that the file is in direct mode.
	on bool
}

func (d *direct) Write(p []byte) (int, error) {
	suits := len(p) >= Piece && len(p)%directAlignment == 0
	if suits && d.size == 0 {
		d.on = setDirect(d.file, true) == nil
	}
	if !d.on {
		return d.eager.Write(p)
	}
	var written int
	if suits {
		n, err := d.file.Write(p)
		d.size += int64(n)
		// EINVAL means that the file system wants another alignment.
		if !errors.Is(err, syscall.EINVAL) {
			return n, err
		}
		written = n
	}
	if err := setDirect(d.file, false); err != nil {
		return written, err
	}
	d.on = false
	n, err := d.eager.Write(p[written:])
	return written + n, err
}
