package kernel

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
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

type entry struct {
	name               string
	mode, major, minor int
	data               []byte
}

// Initrd returns an initramfs with nodeProgram as /init. It uses gzip, which every kernel supports. Each module is an
// archive of its own, so that they can be compressed in parallel, and the kernel unpacks them in turn.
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
		parts[0] = pack(
			// Go's runtime needs these devices before /init can mount /dev.
			entry{name: "dev", mode: typeDir | 0o755},
			entry{name: "dev/console", mode: typeDevice | 0o600, major: 5, minor: 1},
			entry{name: "dev/null", mode: typeDevice | 0o666, major: 1, minor: 3},
			entry{name: path.Dir(kmod.IndexFile), mode: typeDir | 0o755},
			entry{name: kmod.IndexFile, mode: typeFile | 0o644, data: index},
			entry{name: "init", mode: typeFile | 0o755, data: nodeProgram})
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
	return slices.Concat(parts...), nil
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

// pack writes a compressed cpio archive in the "newc" format. Writes to memory cannot fail.
func pack(entries ...entry) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	for i, e := range append(entries, entry{name: "TRAILER!!!"}) {
		// The fields: inode, mode, uid, gid, links, mtime, size, device, rdev major, rdev minor, name size, checksum.
		header := fmt.Appendf(nil, "070701%08x%08x%08x%08x%08x%08x%08x%016x%08x%08x%08x%08x%s\x00",
			i+1, e.mode, 0, 0, 1, 0, len(e.data), 0, e.major, e.minor, len(e.name)+1, 0, e.name)
		for _, part := range [][]byte{header, make([]byte, -len(header)&3), e.data, make([]byte, -len(e.data)&3)} {
			_, _ = w.Write(part)
		}
	}
	_ = w.Close()
	return out.Bytes()
}
