package fat

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func written(t testing.TB, v Volume) *os.File {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "volume"))
	must(t, err)
	t.Cleanup(func() { must(t, file.Close()) })
	must(t, file.Truncate(v.Size))
	must(t, Write(file, v))
	return file
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func small(files map[string][]byte) Volume {
	return Volume{Size: 33 << 20, SectorSize: 512, Label: "LABEL", Files: files}
}

func content(t *testing.T, volume *os.File, path string) []byte {
	t.Helper()
	file, err := Open(volume, path)
	must(t, err)
	data, err := file.Bytes(1 << 20)
	must(t, err)
	return data
}

func TestFilesComeBackAndAreContiguous(t *testing.T) {
	if testing.Short() {
		t.Skip("slow: it writes and looks up 600 files")
	}
	t.Parallel()
	source := rand.NewChaCha8([32]byte{1})
	random := rand.New(source)
	files := map[string][]byte{"empty": {}, "LONGNA~1.EFI": {1}, "long name.efi": {2}, "LABEL": {3}, strings.Repeat("n", 255): {4}}
	for i := range 300 {
		data := make([]byte, random.IntN(3)*4096+random.IntN(2))
		_, _ = source.Read(data)
		directory := []string{"", "/EFI/", "EFI/Linux/", "é😀/.hidden/"}[random.IntN(4)]
		files[fmt.Sprint(directory, strings.Repeat("x", random.IntN(30)), i, "+3.efi")] = data
	}
	for _, v := range []Volume{small(files), {Size: 257 << 20, SectorSize: 4096, Files: files}} {
		volume := written(t, v)
		for path, want := range files {
			if !bytes.Equal(content(t, volume, strings.ToUpper(path)), want) {
				t.Errorf("%s differs with %d-byte sectors", path, v.SectorSize)
			}
			if file, _ := Open(volume, path); len(file.Extents) > 1 {
				t.Errorf("%s lies in %v", path, file.Extents)
			}
		}
		for _, path := range []string{"none", "EFI/none", "empty/below"} {
			if _, err := Open(volume, path); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}

func TestWriteRefusesWhatFATCannotHold(t *testing.T) {
	t.Parallel()
	for want, v := range map[string]Volume{
		"too small for FAT32": {Size: 32 << 20, SectorSize: 512},
		"of 4096 bytes":       {Size: 256 << 20, SectorSize: 4096},
		"512 or 4096":         {Size: 1 << 30, SectorSize: 1024},
		"capitals":            {Size: 1 << 30, SectorSize: 512, Label: "AbC"},
		"more than a FAT32":   small(map[string][]byte{"a": make([]byte, 33<<20)}),
		"ignores case":        small(map[string][]byte{"a": nil, "A": nil}),
		"there already":       small(map[string][]byte{"a": nil, "a/b": nil}),
		"control character":   small(map[string][]byte{"a:b": nil}),
		"end in a dot":        small(map[string][]byte{"a.": nil}),
		"plain path":          small(map[string][]byte{"../a": nil}),
		"at most 255":         small(map[string][]byte{strings.Repeat("a", 256): nil}),
	} {
		if err := Write(nil, v); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// relink changes the first table of a small volume.
func relink(t *testing.T, volume *os.File, links map[int64]uint32) {
	t.Helper()
	for cluster, link := range links {
		_, err := volume.WriteAt(le.AppendUint32(nil, link), reservedSectors*512+4*cluster)
		must(t, err)
	}
}

func TestOverwriteFollowsAFragmentedFileAndSparesItsNeighbour(t *testing.T) {
	t.Parallel()
	volume := written(t, small(map[string][]byte{"a": make([]byte, 1100), "b": []byte("kept")}))
	relink(t, volume, map[int64]uint32{3: 2000, 2000: 5, 4: 0})
	want := bytes.Repeat([]byte("eleven byte"), 100)
	must(t, Overwrite(volume, "a", want))
	if !bytes.Equal(content(t, volume, "a"), want) || string(content(t, volume, "b")) != "kept" {
		t.Error("the content is wrong")
	}
	if err := Overwrite(volume, "a", want[1:]); err == nil {
		t.Error("content of another size was taken")
	}
	v, err := newReader(volume)
	must(t, err)
	used, err := Used(volume)
	must(t, err)
	if want := []Extent{{0, v.offset(4)}, {v.offset(5), 1024}, {v.offset(2000), 512}}; !slices.Equal(used, want) {
		t.Errorf("used: got %v, want %v", used, want)
	}
}

func TestBrokenChainsAreRefused(t *testing.T) {
	t.Parallel()
	for name, links := range map[string]map[int64]uint32{
		"loop": {4: 3}, "directory loop": {2: 2}, "free": {4: 0}, "outside": {4: 1 << 24}, "short": {4: clusterMask}, "long": {5: 6},
	} {
		volume := written(t, small(map[string][]byte{"a": make([]byte, 1100)}))
		relink(t, volume, links)
		if _, err := Open(volume, "a"); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzOpen(f *testing.F) {
	// A volume cut down to 16 sectors, so that most mutations hit something.
	v := small(map[string][]byte{"directory/a long name.txt": make([]byte, 600)})
	g, err := v.plan()
	must(f, err)
	volume, seed := written(f, v), make([]byte, 16*512)
	must(f, errors.Join(readAt(volume, seed[:512], 0), readAt(volume, seed[512:1024], g.table), readAt(volume, seed[1024:], g.data)))
	seed[14], seed[16] = 1, 1
	le.PutUint32(seed[32:], 16)
	le.PutUint32(seed[36:], 1)
	_, err = Open(bytes.NewReader(seed), "directory/a long name.txt")
	must(f, err)
	f.Add(seed, "directory/a long name.txt")
	f.Fuzz(func(t *testing.T, volume []byte, path string) {
		_, _ = Used(bytes.NewReader(volume))
		if file, err := Open(bytes.NewReader(volume), path); err == nil {
			_, err = file.Bytes(int64(len(volume)))
			must(t, err)
		}
	})
}
