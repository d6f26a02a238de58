package squashfs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fstree"
)

// noise compresses less the more bits its mask has.
func noise(seed, size int, mask byte) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	for i := range data {
		data[i] &= mask
	}
	return data
}

func holding(name string, node *fstree.Node) *fstree.Node {
	root := fstree.Dir(0o755)
	root.Children[name] = node
	return root
}

func reading(size int64, r io.Reader) *fstree.Node {
	return &fstree.Node{Size: size, Open: func() (io.ReadCloser, error) { return io.NopCloser(r), nil }}
}

func mixedTree() *fstree.Node {
	root := holding("mixed", fstree.File(0o644, slices.Concat(zeros[:], noise(1, blockSize, 255), noise(2, blockSize, 3), noise(3, blockSize, 255), zeros[:9])))
	for i, size := range []int{0, 1, 5000, blockSize - 1, blockSize, blockSize + 1, batchSize, 3*batchSize + 7} {
		for _, mask := range []byte{0, 3, 255} {
			node := fstree.File(0o644, noise(i, size, mask))
			node.UID, node.Xattrs = uint32(i)<<20, map[string]string{"user.a": "1", "security.b": fmt.Sprint(i)}
			root.Children[fmt.Sprint(size, "-", mask)] = node
		}
	}
	return root
}

func TestContentComesBackAtEverySize(t *testing.T) {
	t.Parallel()
	root := mixedTree()
	m := written(t, root)
	for _, name := range root.Names() {
		if want, _ := root.ReadFile(name); !bytes.Equal(m.content(name), want) {
			t.Errorf("%s has other content", name)
		}
	}
}

func TestAnEmptyTreeHasNoTablesThatTheKernelWouldRefuse(t *testing.T) {
	t.Parallel()
	if m := written(t, fstree.Dir(0o755)); m.Inodes != 1 || m.Fragments != 0 || m.XattrTable != noTable {
		t.Errorf("got %+v", m.superblock)
	}
}

func TestTheBytesDoNotDependOnTheCPUCount(t *testing.T) {
	if testing.Short() {
		t.Skip("slow: it compresses the same tree three times")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	want := written(t, mixedTree()).data
	for _, cpus := range []int{2, 16} {
		if runtime.GOMAXPROCS(cpus); !bytes.Equal(written(t, mixedTree()).data, want) {
			t.Errorf("%d CPUs give other bytes than one", cpus)
		}
	}
}

func TestPackedFilesAreStoredAsTheyAre(t *testing.T) {
	t.Parallel()
	for _, size := range []int{500, batchSize + 500} {
		content := noise(1, size, 1)
		node := fstree.File(0o644, content)
		if node.Packed = true; !bytes.Contains(written(t, holding("a", node)).data, content) {
			t.Errorf("a packed file of %d bytes was changed", size)
		}
	}
}

func TestAHardLinkIsReadOnce(t *testing.T) {
	t.Parallel()
	root := holding("a", reading(4, strings.NewReader("once")))
	root.Children["b"] = root.Children["a"]
	m := written(t, root)
	if f, _ := m.file("b"); f.Links != 2 || m.Inodes != 2 || string(m.content("b")) != "once" {
		t.Errorf("got %+v among %d inodes", f, m.Inodes)
	}
}

type zeroReader struct{}

func (zeroReader) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestAHoleOf4GiBTakesNeitherSpaceNorMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("slow: it reads 4 GiB of zeros")
	}
	const hole = 1 << 32
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	m := written(t, holding("a", reading(hole+1, io.MultiReader(io.LimitReader(zeroReader{}, hole), strings.NewReader("x")))))
	runtime.ReadMemStats(&after)
	if f, blocks := m.file("a"); f.Size != hole+1 || f.Sparse != hole || string(m.stored(f.Start, blocks[hole/blockSize])) != "x" || len(m.data) != minSize {
		t.Errorf("got %+v in %d bytes", f, len(m.data))
	}
	if used := after.TotalAlloc - before.TotalAlloc; used > 96<<20 {
		t.Errorf("%d bytes were allocated", used)
	}
}

func TestABigDirectoryIsSearchedThroughItsIndex(t *testing.T) {
	if testing.Short() {
		t.Skip("slow: it writes 40,000 entries")
	}
	t.Parallel()
	root := fstree.Dir(0o755)
	for i := range 40_000 {
		root.Children[fmt.Sprintf("%05d%s", i, strings.Repeat("n", i%7*i%251))] = &fstree.Node{Mode: fs.ModeNamedPipe, ModTime: int64(i)}
	}
	m, names := written(t, root), root.Names()
	for i := 0; i < len(names); i += 199 {
		m.unpacked = 0
		if head, _ := m.lookup(names[i]); int(head.ModTime) != i || m.unpacked > 20 {
			t.Fatalf("entry %d is %+v, found in %d blocks", i, head, m.unpacked)
		}
	}
}

func TestOneChangedFileLeavesDistantBlocksAlone(t *testing.T) {
	if testing.Short() {
		t.Skip("slow: it writes 46 filesystems")
	}
	t.Parallel()
	const files = 500
	r, root := rand.New(rand.NewPCG(1, 2)), fstree.Dir(0o755)
	small := func() *fstree.Node { return fstree.File(0o644, noise(r.Int(), 1+r.IntN(16<<10), 255)) }
	for i := range files {
		root.Children[fmt.Sprintf("%03d", i)] = small()
	}
	root.Children["z"] = fstree.File(0o644, noise(1, 3*blockSize, 3))
	old, total := written(t, root), 0
	const edits = 45
	for edit := range edits {
		switch name := fmt.Sprintf("%03d", r.IntN(files)); edit % 3 {
		case 0:
			root.Children[name+"new"] = small()
		case 1:
			root.Children[name] = small()
		default:
			delete(root.Children, name)
		}
		known := map[string]bool{}
		for _, f := range old.fragments {
			known[string(old.stored(f.start, f.size))] = true
		}
		m, changed := written(t, root), 0
		for _, f := range m.fragments {
			if !known[string(m.stored(f.start, f.size))] {
				changed++
			}
		}
		if total += changed; changed > 4 || m.Fragments < 30 || m.Fragments > 90 {
			t.Errorf("edit %d changes %d of %d fragment blocks", edit, changed, m.Fragments)
		}
		if f, blocks := old.file("z"); !bytes.Contains(m.data, old.stored(f.Start, blocks[0]+blocks[1]+blocks[2])) {
			t.Errorf("edit %d changes the blocks of a large file", edit)
		}
		old = m
	}
	if t.Logf("%d edits change %d fragment blocks", edits, total); total < edits/2 || total > 3*edits/2 {
		t.Error("want about one each")
	}
}

// lateError fails once, together with its last bytes.
type lateError struct{ *bytes.Reader }

func (l lateError) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	if n > 0 && l.Len() == 0 {
		err = failure.Verification.Errorf("wrong digest")
	}
	return n, err
}

func TestBadContentFailsTheWriteByName(t *testing.T) {
	t.Parallel()
	for _, size := range []int64{1, blockSize, 30 * batchSize} {
		of := func(n int64) io.Reader { return io.LimitReader(zeroReader{}, n) }
		for want, node := range map[string]*fstree.Node{
			"ends after":   reading(size, of(size-1)),
			"longer":       reading(size, of(size+1)),
			"size of 0":    reading(0, of(size)),
			"at the end":   reading(size, io.MultiReader(of(size), iotest.ErrReader(errors.New("at the end")))),
			"wrong digest": reading(size, lateError{bytes.NewReader(make([]byte, size))}),
			"permission":   {Size: size, Open: func() (io.ReadCloser, error) { return nil, fs.ErrPermission }},
		} {
			_, err := Write(t.Context(), &memory{}, holding("etc", holding("bad", node)))
			if text := fmt.Sprint(err); !strings.Contains(text, `"/etc/bad"`) || !strings.Contains(text, want) ||
				errors.Is(err, failure.Verification) != (want == "wrong digest") {
				t.Errorf("size %d: got %v, want %s", size, err, want)
			}
		}
	}
}

type fullDisk struct{}

func (fullDisk) WriteAt([]byte, int64) (int, error) { return 0, syscall.ENOSPC }

func TestAFullDiskOrACancelStopsTheWrite(t *testing.T) {
	t.Parallel()
	endless := holding("a", reading(MaxContent, rand.NewChaCha8([32]byte{})))
	for _, root := range []*fstree.Node{endless, fstree.Dir(0o755)} {
		if _, err := Write(t.Context(), fullDisk{}, root); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("on a full disk: %v", err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Write(ctx, &memory{}, endless); !errors.Is(err, context.Canceled) {
		t.Errorf("after a cancel: %v", err)
	}
}

func TestTreesPastTheLimitsAreRefusedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	loop, deep, owners := fstree.Dir(0), fstree.Dir(0), fstree.Dir(0)
	loop.Children["again"] = loop
	for range fstree.MaxDepth + 1 {
		deep = holding("d", deep)
	}
	for i := range uint32(MaxOwners/2 + 1) {
		owners.Children[fmt.Sprint(i)] = &fstree.Node{UID: 2 * i, GID: 2*i + 1}
	}
	for want, node := range map[string]*fstree.Node{
		"hard link to the directory": loop,
		"directories deep":           deep,
		"distinct users":             owners,
		"1 to 255 bytes":             holding(strings.Repeat("n", MaxName+1), &fstree.Node{}),
		"no slash":                   holding("a/b", &fstree.Node{}),
		"no inode":                   nil,
		"no content":                 {Size: 1},
		"all files together":         reading(MaxContent+1, nil),
		"link's target":              fstree.Symlink(strings.Repeat("l", MaxLink+1)),
		"device number":              {Mode: fs.ModeDevice, Major: maxMajor + 1},
		"unknown":                    {Mode: fs.ModeIrregular},
		"its xattr":                  {Xattrs: map[string]string{"user.a": strings.Repeat("v", MaxXattr+1)}},
	} {
		_, err := Write(t.Context(), fullDisk{}, holding("bad", node))
		if !errors.Is(err, failure.Input) || !strings.HasPrefix(err.Error(), `"/bad`) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestWhatTheFormatCannotHoldIsListed(t *testing.T) {
	t.Parallel()
	root := holding("acl", &fstree.Node{Xattrs: map[string]string{"system.posix_acl_access": "x"}})
	root.Children["late"], root.Children["old"] = &fstree.Node{ModTime: 1 << 40}, &fstree.Node{ModTime: -3600}
	if got, want := Losses(root), []Loss{{"/acl", "system.posix_acl_access"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	m := written(t, root)
	late, _ := m.lookup("late")
	if old, _ := m.lookup("old"); old.ModTime != 0 || late.ModTime != math.MaxUint32 || m.XattrTable != noTable {
		t.Errorf("got the times %d and %d, and xattrs at %d", old.ModTime, late.ModTime, m.XattrTable)
	}
}
