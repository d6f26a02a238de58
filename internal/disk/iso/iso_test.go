package iso

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/gpt"
)

func file(name string, offset, size int64) File {
	return File{name, gpt.Range{Offset: offset, Size: size}}
}

func volume(others ...File) Volume {
	return Volume{Label: "EDGE", ID: "0AF", Boot: file("EFI.IMG", HeadSize, 4096), Others: others}
}

func create(t testing.TB) *os.File {
	f := ocitest.Must(os.Create(filepath.Join(t.TempDir(), "a.iso")))
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func TestAVolumeIsKnownAgain(t *testing.T) {
	t.Parallel()
	f, v := create(t), volume(file("DISK.QCOW2", 2<<20, 9<<30+1))
	size := ocitest.Must(Write(f, v))
	if want := int64(9<<30 + 4<<20); size != want || ocitest.Must(f.Stat()).Size() != want {
		t.Errorf("the volume has %d bytes, not %d", size, want)
	}
	if got, err := ReadHead(f); err != nil || got != (Head{"EDGE", "0AF", size, v.Boot.Range}) {
		t.Error(got, err)
	}
}

func TestTheLargestDirectoryFitsTheHead(t *testing.T) {
	t.Parallel()
	var files []File
	for range maxFiles {
		files = append(files, file(strings.Repeat("N", 20)+".EXTENSIO", 0, maxSize/maxFiles))
	}
	if size := len(directory(files)); dirBlock*block+size > HeadSize {
		t.Errorf("it has %d bytes", size)
	}
}

func TestWhatAnISOCannotHoldIsRefusedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	for want, v := range map[string]Volume{
		"holds less than 8.0 TiB": volume(file("A.B", 2<<20, 8<<40)),
		"byte 1048576":            volume(file("A.B", HeadSize, 1)),
		"byte 2097153":            volume(file("A.B", 2<<20+1, 1)),
		`"a.b" cannot name`:       volume(file("a.b", 2<<20, 1)),
		`"EFI.IMG" cannot name`:   volume(file("EFI.IMG", 2<<20, 1)),
		"at most 1000":            volume(make([]File, maxFiles)...),
		"first 4 GiB":             {Label: "A", Boot: file("A.B", 4<<30, 512)},
		"the label":               {Label: "two words"},
	} {
		f := create(t)
		if _, err := Write(f, v); err == nil || !strings.Contains(err.Error(), want) || ocitest.Must(f.Stat()).Size() != 0 {
			t.Errorf("%s: %v", want, err)
		}
	}
}

func FuzzReadHead(f *testing.F) {
	out := create(f)
	ocitest.Must(Write(out, volume()))
	head := ocitest.Must(os.ReadFile(out.Name()))[:(primaryBlock+1)*block]
	f.Add(head)
	f.Add(head[:len(head)-1])
	f.Add(make([]byte, len(head)))
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := ReadHead(bytes.NewReader(data))
		if err == nil && (h.Boot.Offset < HeadSize || h.Boot.End() > h.Size) || err != nil && !errors.Is(err, ErrForeign) {
			t.Error(h, err)
		}
	})
}
