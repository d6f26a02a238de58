package host

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
)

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
		found, err := h.Chroot().Filesystem(name)
		if err != nil {
			f.errors = append(f.errors, err)
			continue
		}
		before := demands[found.Device]
		demands[found.Device] = demand{append(before.paths, name), before.needed + space[name], found.Free}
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
