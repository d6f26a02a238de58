package squashfs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/disk/fstree"
)

func surveyed(data []byte) ([]Extent, error) {
	return Survey(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

// withEveryInode adds each kind of inode in both its forms, and a directory that needs an index.
func withEveryInode(root *fstree.Node, entries int) *fstree.Node {
	for mode := range kinds {
		for _, xattrs := range []map[string]string{nil, {"user.a": "1"}} {
			root.Children[fmt.Sprint("a", uint32(mode), len(xattrs))] = &fstree.Node{Mode: mode, Link: "target", Xattrs: xattrs}
		}
	}
	large := fstree.Dir(0o755)
	for i := range entries {
		large.Children[fmt.Sprint("entry", i)] = &fstree.Node{Mode: fs.ModeNamedPipe}
	}
	root.Children["0"] = large
	return root
}

func TestWhatASurveyFindsIsStoredAgainWithTheSameBytes(t *testing.T) {
	t.Parallel()
	root := withEveryInode(mixedTree(), 2000)
	root.Children["text"] = fstree.File(0o644, []byte("keeps any fragment block from being all zeros"))
	root.Children["packed"] = fstree.File(0o644, slices.Concat(noise(1, blockSize, 3), zeros[:], noise(2, 9, 3)))
	root.Children["packed"].Packed = true
	m := written(t, root)
	extents, err := surveyed(m.data)
	if err != nil {
		t.Fatal(err)
	}
	end := extents[0].Offset
	for _, e := range extents {
		var content []byte
		for _, b := range e.Blocks {
			if b.Length == 0 {
				content = append(content, zeros[:b.Size]...)
			} else if plain := m.unpack(m.data[b.Offset:][:b.Length], !b.Compressed); int64(len(plain)) == b.Size {
				content = append(content, plain...)
			}
		}
		newWriter := NewDataWriter
		if e.Table != "" {
			newWriter = NewTableWriter
		} else if !slices.ContainsFunc(e.Blocks, func(b Block) bool { return b.Compressed }) {
			newWriter = NewSparseWriter
		}
		var again bytes.Buffer
		w, _ := newWriter(&again)
		_, _ = w.Write(content)
		// A fragment block of zeros is not a hole, so a patch carries its few stored bytes.
		allZeros := e.Files != nil && isHole(content)
		if err := w.Close(); err != nil || e.Offset != end || !allZeros && !bytes.Equal(again.Bytes(), m.data[e.Offset:][:e.Length]) {
			t.Errorf("the extent at %d should start at %d, or is stored differently: %v", e.Offset, end, err)
		}
		end = e.Offset + e.Length
	}
	if end != int64(m.FragmentTable) {
		t.Errorf("the extents end at %d, and the fragment table at %d", end, m.FragmentTable)
	}
}

func FuzzSurvey(f *testing.F) {
	var seed memory
	if _, err := Write(f.Context(), &seed, withEveryInode(holding("file", fstree.File(0o644, noise(1, 500, 3))), 3)); err != nil {
		f.Fatal(err)
	}
	f.Add([]byte(seed))
	f.Add([]byte(seed[:300]))
	f.Fuzz(func(t *testing.T, data []byte) {
		extents, err := surveyed(data)
		if err != nil && !errors.Is(err, ErrForeign) {
			t.Fatal(err)
		}
		var end int64
		for _, e := range extents {
			if e.Offset < end || e.Length <= 0 || e.Offset+e.Length > int64(len(data)) {
				t.Fatalf("%+v is out of place", e)
			}
			end = e.Offset + e.Length
		}
	})
}
