package gpt

import (
	"bufio"
	"bytes"
	"compress/gzip"
	_ "embed"
	"fmt"
	"io"
	"strings"

	"github.com/bundler/bundler/internal/disk/luks"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

//go:generate sh ext4.sh
//go:embed ext4.gz
var ext4Text []byte

// template is an empty ext4, which the kernel grows to fill its partition.
type template struct {
	size int64
	// free lists the unused ranges, in order. A copy needs all other bytes, even zeros, or an old journal is replayed.
	free   []Range
	blocks []block
}

type block struct {
	offset int64
	data   []byte
}

func loadTemplate() (*template, error) {
	text, err := gzip.NewReader(bytes.NewReader(ext4Text))
	if err != nil {
		return nil, err
	}
	t := &template{}
	lines := bufio.NewScanner(text)
	for lines.Scan() {
		switch kind, rest, _ := strings.Cut(lines.Text(), " "); kind {
		case "size":
			_, err = fmt.Sscan(rest, &t.size)
		case "free":
			var r Range
			_, err = fmt.Sscan(rest, &r.Offset, &r.Size)
			t.free = append(t.free, r)
		case "data":
			var b block
			_, err = fmt.Sscanf(rest, "%d %x", &b.offset, &b.data)
			t.blocks = append(t.blocks, b)
		default:
			err = fmt.Errorf("unknown line %q", kind)
		}
		if err != nil {
			return nil, fmt.Errorf("the built-in ext4: %w", err)
		}
	}
	return t, lines.Err()
}

// mountTimeAt is where an ext4 filesystem records when it was last mounted.
const mountTimeAt = 1024 + 0x2c

// HasBooted reports whether the disk's data partition was ever mounted or encrypted. A read error counts as yes.
func (t *Table) HasBooted(disk io.ReaderAt) bool {
	var mountTime [4]byte
	data := t.Partitions[bootspec.Data].Reader(disk)
	_, err := data.ReadAt(mountTime[:], mountTimeAt)
	return err != nil || mountTime != [4]byte{} || luks.HasMagic(data)
}
