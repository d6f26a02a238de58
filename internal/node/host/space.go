package host

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/base/bytesize"
)

type filesystem struct {
	device           uint64
	free             int64
	readOnly, noExec bool
}

func statfs(path string) (filesystem, error) {
	var file unix.Stat_t
	var mount unix.Statfs_t
	if err := errors.Join(unix.Stat(path, &file), unix.Statfs(path, &mount)); err != nil {
		return filesystem{}, err
	}
	//nolint:unconvert // the fields' types differ between systems
	return filesystem{
		device:   uint64(file.Dev),
		free:     int64(mount.Bavail) * int64(mount.Bsize),
		readOnly: mount.Flags&flagReadOnly != 0,
		noExec:   mount.Flags&flagNoExec != 0,
	}, nil
}

// filesystemOf returns the filesystem that holds a node's path, or would once it is made.
func (h *Host) filesystemOf(name string) (filesystem, error) {
	path, err := h.path(name)
	if err != nil {
		return filesystem{}, err
	}
	stat := h.statfs
	if stat == nil {
		stat = statfs
	}
	for {
		found, err := stat(path)
		if err == nil {
			return found, nil
		}
		if !errors.Is(err, fs.ErrNotExist) || path == "/" {
			return found, fmt.Errorf("examining the filesystem of %s: %w", path, err)
		}
		path = filepath.Dir(path)
	}
}

// CheckSpace refuses if the node has no room for so many bytes at each path.
func (h *Host) CheckSpace(space map[string]int64) error {
	var f findings
	h.checkSpace(space, &f)
	return errors.Join(f.errors...)
}

func (h *Host) checkSpace(space map[string]int64, f *findings) {
	type demand struct {
		paths        []string
		needed, free int64
	}
	demands := map[uint64]demand{}
	for _, name := range slices.Sorted(maps.Keys(space)) {
		found, err := h.filesystemOf(name)
		if err != nil {
			f.errors = append(f.errors, err)
			continue
		}
		before := demands[found.device]
		demands[found.device] = demand{append(before.paths, name), before.needed + space[name], found.free}
	}
	for _, device := range slices.Sorted(maps.Keys(demands)) {
		if d := demands[device]; d.needed > d.free {
			if len(d.paths) > 3 {
				d.paths = append(d.paths[:3], "others")
			}
			f.refuse("not enough free space for %s: %s is needed and the filesystem has %s; free %s there",
				strings.Join(d.paths, ", "), bytesize.Size(d.needed), bytesize.Size(d.free), bytesize.Size(d.needed-d.free))
		}
	}
}
