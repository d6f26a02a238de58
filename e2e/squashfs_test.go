//go:build e2e && linux

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/disk/squashfs"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

func TestRandomTreesComeBackFromUnsquashfs(t *testing.T) {
	if os.Geteuid() != 0 {
		lacking(t, "unsquashfs restores owners and devices only as root")
	}
	for seed, entries := range []int{0, 1, 5, 40, 300, 300, 300, 2500} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			root := randomRootTree(uint64(seed), entries)
			image, sealed := sealedSquashfs(t, root)
			run(t, "veritysetup", veritysetupArgs(image, sealed)...)
			dir := filepath.Join(t.TempDir(), "root")
			run(t, "unsquashfs", "-strict-errors", "-no-progress", "-d", dir, image)
			sameAsRootTree(t, root, dir)
		})
	}
}

func TestUnsquashfsReadsAFileAbove4GiB(t *testing.T) {
	const hole, tail = 1<<32 + 5, "the end"
	root, dir := fstree.Dir(0o755), filepath.Join(t.TempDir(), "root")
	root.Children["large"] = &fstree.Node{Mode: 0o644, Size: hole + int64(len(tail)), Open: func() (io.ReadCloser, error) {
		return io.NopCloser(io.MultiReader(io.LimitReader(endlessZeros{}, hole), strings.NewReader(tail))), nil
	}}
	image, _ := sealedSquashfs(t, root)
	run(t, "unsquashfs", "-no-progress", "-d", dir, image)
	file, err := os.Open(filepath.Join(dir, "large"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if got, err := io.ReadAll(io.NewSectionReader(file, hole-1, 100)); string(got) != "\x00"+tail {
		t.Errorf("the file ends with %q (%v)", got, err)
	}
}

func TestVeritysetupAcceptsTreesAtEachLevelsEdge(t *testing.T) {
	for _, blocks := range []int64{2, 127, 128, 129, 256, 128*128 - 1, 128 * 128, 128*128 + 1} {
		t.Run(fmt.Sprint(blocks, " blocks"), func(t *testing.T) {
			image, sealed := sealedSlot(t, func(w io.WriterAt) (int64, error) {
				return io.CopyN(io.NewOffsetWriter(w, 0), rand.NewChaCha8([32]byte{}), blocks*bootspec.BlockSize)
			})
			if info, err := os.Stat(image); err != nil || info.Size() != verity.Size(blocks) {
				t.Fatalf("the slot is %v (%v), want %d bytes", info, err, verity.Size(blocks))
			}
			run(t, "veritysetup", veritysetupArgs(image, sealed)...)

			file, err := os.OpenFile(image, os.O_WRONLY, 0)
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			if _, err := file.WriteAt([]byte("damage"), sealed.TreeOffset()-6); err != nil {
				t.Fatal(err)
			}
			if exec.CommandContext(t.Context(), need(t, "veritysetup"), veritysetupArgs(image, sealed)...).Run() == nil {
				t.Error("veritysetup accepts a changed last block")
			}
		})
	}
}

func veritysetupArgs(image string, root bootspec.Root) []string {
	return []string{"verify", "--no-superblock", "--format=1", "--hash=sha256", "--salt=-",
		fmt.Sprint("--data-blocks=", root.Blocks), fmt.Sprint("--hash-offset=", root.TreeOffset()), image, image, root.Hash.Hex()}
}

func sealedSquashfs(t *testing.T, root *fstree.Node) (string, bootspec.Root) {
	t.Helper()
	return sealedSlot(t, func(w io.WriterAt) (int64, error) { return squashfs.Write(t.Context(), w, root) })
}

func sealedSlot(t *testing.T, write func(io.WriterAt) (int64, error)) (string, bootspec.Root) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "slot"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	sealed, err := verity.Seal(file, write)
	if err != nil {
		t.Fatal(err)
	}
	return file.Name(), sealed
}

type endlessZeros struct{}

func (endlessZeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// randomRootTree puts about half of its entries in the root, so that a large tree has a directory with an index.
func randomRootTree(seed uint64, entries int) *fstree.Node {
	r := rand.New(rand.NewPCG(seed, 1))
	dirs := []*fstree.Node{fstree.Dir(0o755)}
	var linkable []*fstree.Node
	for i := range entries {
		parent := dirs[r.IntN(2)*r.IntN(len(dirs))]
		name := []string{"a", "Z ", "é", "\xff", "."}[r.IntN(5)] + strconv.Itoa(i)
		if len(linkable) > 0 && r.IntN(10) == 0 {
			parent.Children[name] = linkable[r.IntN(len(linkable))]
			continue
		}
		node := randomRootNode(r)
		if node.IsDir() {
			dirs = append(dirs, node)
		} else {
			linkable = append(linkable, node)
			name += strings.Repeat("n", []int{0, 20, squashfs.MaxName - len(name)}[r.IntN(3)])
		}
		parent.Children[name] = node
	}
	return dirs[0]
}

func randomRootNode(r *rand.Rand) *fstree.Node {
	var node *fstree.Node
	switch r.IntN(12) {
	case 0:
		node = fstree.Dir(0)
	case 1:
		node = fstree.Symlink(strings.Repeat("l", []int{1, 80, squashfs.MaxLink}[r.IntN(3)]))
	case 2:
		node = &fstree.Node{Mode: fs.ModeDevice | []fs.FileMode{0, fs.ModeCharDevice}[r.IntN(2)], Major: r.Uint32N(1 << 12), Minor: r.Uint32N(1 << 20)}
	case 3:
		node = &fstree.Node{Mode: []fs.FileMode{fs.ModeNamedPipe, fs.ModeSocket}[r.IntN(2)]}
	default:
		node = fstree.File(0, randomRootContent(r))
		node.Packed = r.IntN(8) == 0
	}
	if !node.IsSymlink() {
		node.Mode |= fs.FileMode(r.Uint32()) & (fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky)
	}
	node.UID, node.GID, node.ModTime = r.Uint32N(1<<32-1), r.Uint32N(3), r.Int64N(1<<32)
	node.Xattrs = map[string]string{}
	for _, name := range []string{"trusted.a", "security.b", "user.c"} {
		// Linux allows user xattrs only on files and directories.
		if r.IntN(4) == 0 && (name != "user.c" || node.IsFile() || node.IsDir()) {
			node.Xattrs[name] = strings.Repeat("v\x00", r.IntN(2)*r.IntN(400))
		}
	}
	return node
}

// randomRootContent mixes stretches of zeros, text and noise, in sizes that favour the edges of blocks.
func randomRootContent(r *rand.Rand) []byte {
	const block = 128 << 10
	size := r.IntN(1 << r.IntN(16))
	if r.IntN(20) == 0 {
		size = block*(1+r.IntN(9)) + []int{-1, 0, 1, -r.IntN(block)}[r.IntN(4)]
	}
	content := make([]byte, size)
	for stretch := range slices.Chunk(content, block) {
		if alphabet := []uint32{0, 3, 255}[r.IntN(3)]; alphabet > 0 {
			for i := range stretch {
				stretch[i] = byte(r.Uint32() & alphabet)
			}
		}
	}
	return content
}

func sameAsRootTree(t *testing.T, root *fstree.Node, dir string) {
	t.Helper()
	links, inodes := map[*fstree.Node]uint64{}, map[*fstree.Node]uint64{}
	_ = root.Walk(func(_ string, node *fstree.Node) error {
		links[node]++
		return nil
	})
	err := root.Walk(func(name string, want *fstree.Node) error {
		path := filepath.Join(dir, name)
		info, err := os.Lstat(path)
		if err != nil {
			return err
		}
		stat := info.Sys().(*syscall.Stat_t)
		const form = "%v %d:%d at %d, device %d:%d"
		if got, want := fmt.Sprintf(form, info.Mode(), stat.Uid, stat.Gid, info.ModTime().Unix(), unix.Major(stat.Rdev), unix.Minor(stat.Rdev)),
			fmt.Sprintf(form, want.Mode, want.UID, want.GID, want.ModTime, want.Major, want.Minor); got != want {
			return fmt.Errorf("%q is %s, want %s", name, got, want)
		}
		if inodes[want] == 0 {
			inodes[want] = stat.Ino
		}
		if !want.IsDir() && (inodes[want] != stat.Ino || fmt.Sprint(stat.Nlink) != fmt.Sprint(links[want])) {
			return fmt.Errorf("%q is inode %d with %d links, want %d with %d", name, stat.Ino, stat.Nlink, inodes[want], links[want])
		}
		if got, err := unpackedXattrs(path); err != nil || !maps.Equal(got, want.Xattrs) {
			t.Errorf("%q has xattrs %q (%v), want %q", name, got, err, want.Xattrs)
		}
		switch {
		case want.IsDir():
			got, err := os.ReadDir(path)
			if err != nil || !slices.EqualFunc(got, want.Names(), func(e fs.DirEntry, name string) bool { return e.Name() == name }) {
				t.Errorf("%q has %d entries (%v), want %d", name, len(got), err, len(want.Children))
			}
		case want.IsSymlink():
			if got, err := os.Readlink(path); got != want.Link {
				t.Errorf("%q leads to %q (%v)", name, got, err)
			}
		case want.IsFile():
			content, _ := root.ReadFile(name)
			if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, content) {
				t.Errorf("%q has other content: %d bytes (%v), want %d", name, len(got), err, len(content))
			}
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func unpackedXattrs(path string) (map[string]string, error) {
	xattrs, buffer := map[string]string{}, make([]byte, 4096)
	n, err := unix.Llistxattr(path, buffer)
	if err != nil {
		return nil, err
	}
	for name := range strings.SplitSeq(string(buffer[:n]), "\x00") {
		// A host with SELinux labels every new file.
		if name == "" || name == "security.selinux" {
			continue
		}
		if n, err = unix.Lgetxattr(path, name, buffer); err != nil {
			return nil, err
		}
		xattrs[name] = string(buffer[:n])
	}
	return xattrs, nil
}
