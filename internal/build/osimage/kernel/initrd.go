package kernel

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/kmod"
)

// The file types in a cpio mode.
const (
	typeDevice = 0o020000
	typeDir    = 0o040000
	typeFile   = 0o100000
)

const (
	headerSize = 110
	// trailer is the name of the entry that ends an archive.
	trailer = "TRAILER!!!"
)

type entry struct {
	name               string
	mode, major, minor int
	data               []byte
	// align, if it is set, is a multiple of 4 that the offset of data in the archive must be a multiple of.
	align int
}

// Initrd returns an initramfs with nodeProgram as /init. It uses gzip, which every kernel supports. Each module is an
// archive of its own, so that they can be compressed in parallel, and the kernel unpacks them in turn. Only the CPU
// microcode, which comes first, is not compressed.
func (k *Kernel) Initrd(nodeProgram []byte) ([]byte, error) {
	index, err := json.Marshal(k.index)
	if err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(k.files))
	parts := make([][]byte, 1+len(names))
	errs := make([]error, len(parts))
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	group.Go(func() error {
		parts[0] = pack(append([]entry{
			// Go's runtime needs these devices before /init can mount /dev.
			{name: "dev", mode: typeDir | 0o755},
			{name: "dev/console", mode: typeDevice | 0o600, major: 5, minor: 1},
			{name: "dev/null", mode: typeDevice | 0o666, major: 1, minor: 3},
			{name: path.Dir(kmod.IndexFile), mode: typeDir | 0o755},
			{name: kmod.IndexFile, mode: typeFile | 0o644, data: index},
			{name: "init", mode: typeFile | 0o755, data: nodeProgram},
		}, k.settings...)...)
		return nil
	})
	for i, name := range names {
		group.Go(func() error {
			data, err := k.readModule(k.files[name])
			parts[1+i], errs[i] = pack(entry{name: kmod.File(name), mode: typeFile | 0o644, data: data}), err
			return err
		})
	}
	if group.Wait() != nil {
		return nil, failure.Input.Mark(errors.Join(errs...))
	}
	return slices.Concat(slices.Insert(parts, 0, k.microcode)...), nil
}

// WithFile returns a copy of initrd with one more file in its root directory.
func WithFile(initrd []byte, name string, data []byte) []byte {
	return slices.Concat(initrd, pack(entry{name: name, mode: typeFile | 0o644, data: data}))
}

// readModule decompresses a module. It strips nothing, since a module's signature is at its end.
func (k *Kernel) readModule(file string) ([]byte, error) {
	data, err := k.root.ReadFile(file)
	if err == nil && !strings.HasSuffix(file, ".ko") {
		data, err = unpack(data, file)
	}
	if err == nil && !bytes.HasPrefix(data, []byte("\x7fELF")) {
		err = fmt.Errorf("the base's %s is not a kernel module; install its package again", file)
	}
	return data, err
}

// pack returns a compressed archive.
func pack(entries ...entry) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	writeArchive(w, entries)
	_ = w.Close()
	return out.Bytes()
}

// writeArchive writes a cpio archive in the "newc" format. w must write to memory, which cannot fail.
func writeArchive(w io.Writer, entries []entry) {
	offset := 0
	for i, e := range append(entries, entry{name: trailer}) {
		name := e.name + "\x00"
		for e.align > 0 && (offset+headerSize+len(name))%e.align != 0 {
			name += "\x00"
		}
		// The fields: inode, mode, uid, gid, links, mtime, size, device, rdev major, rdev minor, name size, checksum.
		header := fmt.Appendf(nil, "070701%08x%08x%08x%08x%08x%08x%08x%016x%08x%08x%08x%08x%s",
			i+1, e.mode, 0, 0, 1, 0, len(e.data), 0, e.major, e.minor, len(name), 0, name)
		for _, part := range [][]byte{header, make([]byte, -len(header)&3), e.data, make([]byte, -len(e.data)&3)} {
			_, _ = w.Write(part)
			offset += len(part)
		}
	}
}

// MicrocodeLength returns the length of the uncompressed archive at the start of an initrd, or 0 if there is none.
func MicrocodeLength(initrd io.ReaderAt) int64 {
	const sizeAt, nameSizeAt = 54, 94
	header := make([]byte, headerSize+len(trailer))
	for offset := int64(0); ; {
		if _, err := initrd.ReadAt(header, offset); err != nil || !bytes.HasPrefix(header, []byte("070701")) {
			return 0
		}
		size, sizeErr := strconv.ParseUint(string(header[sizeAt:][:8]), 16, 32)
		nameSize, nameErr := strconv.ParseUint(string(header[nameSizeAt:][:8]), 16, 32)
		if sizeErr != nil || nameErr != nil {
			return 0
		}
		offset += int64((headerSize+nameSize+3)&^3 + (size+3)&^3)
		if string(header[headerSize:]) == trailer {
			// Whoever cuts the initrd here relies on the archive lying within it.
			if _, err := initrd.ReadAt(header[:1], offset-1); err != nil {
				return 0
			}
			return offset
		}
	}
}
