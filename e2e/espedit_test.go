//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

func TestOurEditsOfAnESPInterleaveWithThoseOfMtools(t *testing.T) {
	for _, sector := range []int{512, 4096} {
		t.Run(fmt.Sprint("ours with ", sector), func(t *testing.T) {
			l := newLayout(t, gpt.Options{SectorSize: sector})
			interleaveEdits(l, l.flashed(bootspec.ESP))
		})
	}
	t.Run("made by mkfs.vfat", func(t *testing.T) {
		l := diskLayout{T: t}
		esp := l.create()
		l.must(esp.Truncate(40 << 20))
		run(t, "mkfs.vfat", "-F", "32", esp.Name())
		run(t, "mmd", "-i", esp.Name(), "::EFI", "::EFI/Linux", "::loader")
		interleaveEdits(l, esp)
	})
}

func interleaveEdits(l diskLayout, esp *os.File) {
	info, err := esp.Stat()
	l.must(err)
	edit := func() *fat.Editor {
		editor, err := fat.Edit(esp, info.Size())
		l.must(err)
		return editor
	}
	source := rand.NewChaCha8([32]byte{7})
	random, files, local := rand.New(source), map[string][]byte{}, filepath.Join(l.TempDir(), "file")
	maps.Copy(files, l.esp)
	var added []string
	for step := range 120 {
		to := fmt.Sprint("EFI/Linux/bundler-", step, strings.Repeat("+1", random.IntN(60)), ".efi")
		if random.IntN(4) == 0 {
			to = fmt.Sprint("loader/s", step, ".efi")
		}
		ours, kind := random.IntN(3) > 0, random.IntN(6)
		if kind < 3 || len(added) == 0 {
			data := make([]byte, random.IntN(4)*random.IntN(30000))
			_, _ = source.Read(data)
			if files[to], added = data, append(added, to); ours {
				l.must(edit().Create(to, data))
			} else {
				l.must(os.WriteFile(local, data, 0o600))
				run(l.T, "mcopy", "-i", esp.Name(), local, "::"+to)
			}
		} else {
			i := random.IntN(len(added))
			from := added[i]
			switch {
			case kind < 5 && ours:
				l.must(edit().Rename(from, to))
			case kind < 5:
				if name, short := strings.CutPrefix(to, "loader/"); short {
					to = "loader/" + strings.ToUpper(name) // mren, unlike mcopy, drops a short name's case.
				}
				run(l.T, "mren", "-i", esp.Name(), "::"+from, "::"+to)
			case ours:
				l.must(edit().Remove(from))
			default:
				run(l.T, "mdel", "-i", esp.Name(), "::"+from)
			}
			if added = slices.Delete(added, i, i+1); kind < 5 {
				files[to], added = files[from], append(added, to)
			}
			delete(files, from)
		}
		if ours {
			if out := run(l.T, "fsck.vfat", "-n", esp.Name()); strings.Count(out, "\n") != 2 {
				l.Fatalf("after step %d: %s", step, out)
			}
		}
	}

	editor, folder := edit(), l.TempDir()
	run(l.T, "mcopy", "-s", "-i", esp.Name(), "::*", folder)
	for path, want := range files {
		got, err := editor.ReadFile(path)
		l.must(err)
		theirs, err := os.ReadFile(filepath.Join(folder, path))
		if err != nil || !slices.Equal(got, want) || !slices.Equal(theirs, want) {
			l.Errorf("%s differs: %v", path, err)
		}
	}
	for _, dir := range []string{"EFI/Linux", "loader"} {
		names, err := editor.List(dir)
		l.must(err)
		slices.Sort(names)
		theirs, err := os.ReadDir(filepath.Join(folder, dir))
		l.must(err)
		if !slices.EqualFunc(names, theirs, func(name string, e os.DirEntry) bool { return name == e.Name() }) {
			l.Errorf("we list %q, and mtools %v", names, theirs)
		}
	}
}
