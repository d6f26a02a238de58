package fat

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const firstImage = "/EFI/Linux/bundler-1.efi"

func espFiles() map[string][]byte {
	return map[string][]byte{firstImage: bytes.Repeat([]byte("one"), 500), "/bundler/personal.json": []byte("{}")}
}

func TestHundredsOfUpgradesExhaustNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("slow: it runs 600 upgrades")
	}
	t.Parallel()
	random, files := rand.New(rand.NewPCG(1, 2)), espFiles()
	d := espOf(t, 512, 40, files)
	for n := 2; n < 600; n++ {
		image := func(n int, count string) string { return fmt.Sprint("/EFI/Linux/bundler-", n, count, ".efi") }
		e, data := d.edit(t), noise(random, 3000+random.IntN(3000))
		must(t, e.Create("/bundler/staged.efi", data))
		must(t, e.Rename("/BUNDLER/Staged.EFI", image(n, "+2")))
		renameAsFirmware(t, d, image(n, "+2"), fmt.Sprint("bundler-", n, "+1-1.efi"))
		renameAsFirmware(t, d, image(n, "+1-1"), fmt.Sprint("bundler-", n, "+0-2.efi"))
		e = d.edit(t)
		must(t, errors.Join(e.Rename(image(n, "+0-2"), image(n, "")), e.Remove(image(n-1, ""))))
		delete(files, image(n-1, ""))
		files[image(n, "")] = data
	}
	if !same(filesOf(t, d), files) {
		t.Error("the files are wrong")
	}
	checkTidy(t, d)
}

func TestRefusalsWriteNothing(t *testing.T) {
	t.Parallel()
	d := espOf(t, 512, 40, espFiles())
	e := d.edit(t)
	d.writes = 0
	_, unread := e.ReadFile("/EFI/none")
	_, unlisted := e.List("/none")
	for want, errs := range map[string][]error{
		fs.ErrNotExist.Error(): {unread, unlisted, e.Remove("/none"), e.Create("/none/a", nil), e.Create(firstImage+"/a", nil), e.Rename("/none", "/a"), e.Rename(firstImage, "/none/a")},
		fs.ErrExist.Error():    {e.Create(strings.ToUpper(firstImage), nil), e.Create("/efi", nil), e.Rename(firstImage, firstImage), e.Rename(firstImage, "/bundler/personal.json")},
		"is a directory":       {e.Remove("/EFI"), e.Rename("/EFI", "/a")},
		"are free":             {e.Create("/a", make([]byte, 40*512))},
		"at most 195":          {e.Create(strings.Repeat("a", 196), nil)},
		"control character":    {e.Rename(firstImage, "/a:b")},
		"plain path":           {e.Create("/EFI/../a", nil), e.Remove("/")},
	} {
		for i, err := range errs {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%d: got %v, want %q", i, err, want)
			}
		}
	}
	if d.edit(t); d.writes != 0 || !errors.Is(unread, fs.ErrNotExist) {
		t.Errorf("%d writes, and %v", d.writes, unread)
	}
}

func TestWhatIsFreeFitsEvenIfTheDirectoryGrows(t *testing.T) {
	t.Parallel()
	e := espOf(t, 512, 40, espFiles()).edit(t)
	long, data := "/bundler/"+strings.Repeat("a", 195), bytes.Repeat([]byte{7}, int(e.Free()))
	if err := e.Create(long, append(data, 7)); err == nil {
		t.Error("one byte more fitted")
	}
	must(t, e.Create(long, data))
	if got, err := e.ReadFile(long); err != nil || !bytes.Equal(got, data) || e.Free() != 0 {
		t.Errorf("%v, and %d bytes are free", err, e.Free())
	}
}

func TestAFailedCallEndsWritingAndCanBeRepeatedAfterTheNextEdit(t *testing.T) {
	t.Parallel()
	broken, twins := errors.New("broken"), 0
	want := espFiles()
	want["/bundler/staged.efi"] = want[firstImage]
	delete(want, firstImage)
	for limit := 0; ; limit++ {
		d := espOf(t, 512, 40, espFiles())
		e, calls := d.edit(t), 0
		d.before = func() error {
			if calls++; calls == limit+1 {
				return broken
			}
			return nil
		}
		err := e.Rename(firstImage, "/bundler/staged.efi")
		if err == nil {
			break
		}
		if later := e.Create("/a", []byte{1}); !errors.Is(err, broken) || !errors.Is(later, broken) || calls != limit+1 {
			t.Fatalf("%v, then %v and %d more calls", err, later, calls-limit-1)
		}
		if files := filesOf(t, d); files[firstImage] != nil {
			twins += len(files) - len(want)
			must(t, d.edit(t).Rename(firstImage, "/bundler/staged.efi"))
		}
		if !same(filesOf(t, d), want) {
			t.Errorf("after failure %d the files are wrong", limit)
		}
	}
	if twins == 0 {
		t.Error("no failure left two names")
	}
}

func TestEditTidiesWhatOtherDriversLeave(t *testing.T) {
	t.Parallel()
	d := espOf(t, 512, 40, espFiles())
	c := d.survey(t)
	root := c.offset(c.root)
	d.put(t, stateOffset, 1)
	d.put(t, c.table+7, 0x07)
	d.put(t, c.table+4*30, le.AppendUint32(le.AppendUint32(nil, 30), badCluster)...)
	d.put(t, root+4*entrySize, appendLongName(nil, "a name with no entry", pad("A", ""))...)
	d.put(t, root+7*entrySize, appendEntry(nil, pad("PAST", "END"), attrArchive, 30, 1)...)
	e := d.edit(t)
	checkTidy(t, d)
	if d.bytes(t, stateOffset, 1)[0] != 0 || e.next(1) != clusterMask || !same(filesOf(t, d), espFiles()) {
		t.Error("the volume is still dirty, or its files changed")
	}
	must(t, e.Create("/all", make([]byte, e.Free()+512)))
	if e.next(31) != badCluster {
		t.Error("a bad cluster was used")
	}
}

func TestADamagedVolumeIsNotWritten(t *testing.T) {
	t.Parallel()
	c := espOf(t, 512, 40, espFiles()).survey(t)
	f, image, err := c.find(firstImage)
	must(t, err)
	_, other, err := c.find("/bundler/personal.json")
	must(t, err)
	link := func(cluster uint32) int64 { return c.table + 4*int64(cluster) }
	entry := c.offset(f.clusters[0]) + int64(image.end) - entrySize
	for name, patch := range map[string]map[int64]uint32{
		"loop":              {link(image.cluster + 1): image.cluster},
		"directory loop":    {link(c.root): c.root},
		"free":              {link(image.cluster + 2): 0},
		"bad":               {link(image.cluster + 2): badCluster},
		"outside":           {link(image.cluster): 42},
		"short":             {link(image.cluster): clusterMask},
		"crossed":           {link(image.cluster + 1): other.cluster},
		"directory in self": {entry + 11: attrDir, entry + 26: f.clusters[0]},
		"no root":           {44: clusterMask},
	} {
		d := espOf(t, 512, 40, espFiles())
		for _, at := range slices.Sorted(maps.Keys(patch)) {
			d.put(t, at, le.AppendUint32(nil, patch[at])...)
		}
		d.writes = 0
		if _, err := Edit(d, d.size); err == nil || !strings.Contains(err.Error(), "damaged") || d.writes != 0 {
			t.Errorf("%s: %v, and %d writes", name, err, d.writes)
		}
	}
	d := espOf(t, 512, 40, espFiles())
	if _, err := Edit(d, d.size-512); err == nil || d.writes != 0 {
		t.Errorf("a volume larger than its partition: %v, and %d writes", err, d.writes)
	}
}

func FuzzEdit(f *testing.F) {
	seed := espOf(f, 512, 14, espFiles())
	f.Add(seed.bytes(f, 0, seed.size), "/EFI/Linux/bundler-2+2.efi")
	f.Fuzz(func(t *testing.T, image []byte, path string) {
		d := driveOf(t, image, 512)
		e, err := Edit(d, d.size)
		if err != nil {
			if d.writes != 0 {
				t.Fatalf("%d writes before %v", d.writes, err)
			}
			return
		}
		kept, _ := e.ReadFile(firstImage)
		data := bytes.Repeat([]byte("new"), 200)
		if e.Create(path, data) == nil {
			if got, err := e.ReadFile(path); err != nil || !bytes.Equal(got, data) {
				t.Fatalf("the new file differs: %v", err)
			}
			if e.Rename(path, "/moved.efi") == nil {
				must(t, e.Remove("/moved.efi"))
			}
		}
		if got, _ := d.edit(t).ReadFile(firstImage); !bytes.Equal(got, kept) {
			t.Fatal("another file changed")
		}
	})
}
