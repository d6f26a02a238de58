package patch

import (
	"bufio"
	"cmp"
	"compress/flate"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/klauspost/compress/gzip"

	"github.com/bundler/bundler/internal/disk/squashfs"
	"github.com/bundler/bundler/internal/format/repack"
	"github.com/bundler/bundler/pkg/store"
)

// Encoder names a compressor and its settings. Its output may change with the release of Go or of a library, so a patch
// also has each encoder's fingerprint.
type Encoder string

// The encoders of what bundler itself writes. An encoder whose settings change needs a new name.
const (
	// Archive packs an image archive.
	Archive Encoder = "archive"
	// SquashData packs a file or a fragment block of a disk's root, and SquashTable one of its tables. SquashSparse only
	// leaves out the holes of a file.
	SquashData   Encoder = "squashfs-data"
	SquashTable  Encoder = "squashfs-table"
	SquashSparse Encoder = "squashfs-sparse"
	// Initrd packs one gzip member of a disk's initrd, with its header and trailer.
	Initrd Encoder = "initrd"
)

// Deflate is Go's compress/flate at a level from 1 to 9. BuildKit, Docker, containerd and crane pack layers with it.
func Deflate(level int) Encoder { return Encoder(fmt.Sprint("deflate-", level)) }

var encoders = func() map[Encoder]func(io.Writer) (io.WriteCloser, error) {
	all := map[Encoder]func(io.Writer) (io.WriteCloser, error){
		Archive:    repack.NewEncoder,
		SquashData: squashfs.NewDataWriter, SquashTable: squashfs.NewTableWriter, SquashSparse: squashfs.NewSparseWriter,
		Initrd: func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriterLevel(w, gzip.DefaultCompression) },
	}
	for level := flate.BestSpeed; level <= flate.BestCompression; level++ {
		all[Deflate(level)] = func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, level) }
	}
	return all
}()

// Encoders lists the encoders that this program has.
func Encoders() []Encoder { return slices.Sorted(maps.Keys(encoders)) }

// Encode packs what fill writes, and writes the result to w.
func (e Encoder) Encode(w io.Writer, fill func(io.Writer) error) error {
	if encoders[e] == nil {
		return fmt.Errorf("this program has no encoder %.40q", e)
	}
	// compress/flate writes a few hundred bytes at a time.
	out := bufio.NewWriterSize(w, piece)
	packer, err := encoders[e](out)
	if err != nil {
		return err
	}
	in := &evenWriter{w: packer, held: make([]byte, 0, piece)}
	if err := fill(in); err != nil {
		return err
	}
	_, err = packer.Write(in.held)
	return cmp.Or(err, packer.Close(), out.Flush())
}

const piece = 32 << 10

// evenWriter passes on pieces of one size, so that an encoder's output cannot depend on how its input arrived.
type evenWriter struct {
	w    io.Writer
	held []byte
}

func (e *evenWriter) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		n := min(len(p)-written, piece-len(e.held))
		e.held, written = append(e.held, p[written:written+n]...), written+n
		if len(e.held) == piece {
			_, err = e.w.Write(e.held)
			e.held = e.held[:0]
		}
	}
	return written, err
}

// Fingerprint is the digest of what the encoder makes of a fixed sample.
func (e Encoder) Fingerprint() (store.Digest, error) {
	var hasher store.Hasher
	err := e.Encode(&hasher, func(w io.Writer) error {
		_, err := w.Write(sample())
		return err
	})
	return hasher.Blob().Digest, err
}

// sample is part of the format. It spans several blocks of every encoder, with repeats both near and far.
func sample() []byte {
	const size = 384 << 10
	random := rand.NewPCG(1, 1)
	data := make([]byte, 0, size)
	for len(data) < size {
		n := random.Uint64()
		length, distance := 3+int(n>>8%(4<<(n>>16%7))), 1+int(n>>32%(16<<(n>>24%14)))
		if n%4 > 0 || distance > len(data) {
			data = append(data, byte(n>>8%(8<<(len(data)>>16))))
			continue
		}
		for range length {
			data = append(data, data[len(data)-distance])
		}
	}
	return data
}
