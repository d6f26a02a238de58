package flash

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/iso"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// newInstaller has its boot image at offset.
func newInstaller(t *testing.T, offset int64) *Image {
	file, boot := openFile(t, filepath.Join(t.TempDir(), "edge.iso")), gpt.Range{Offset: offset, Size: 34 << 20}
	check(t, fat.Write(boot.Section(file), fat.Volume{
		Size: boot.Size, SectorSize: iso.SectorSize, Files: map[string][]byte{bootspec.PersonalFile: make([]byte, bootspec.PersonalSize)},
	}))
	size := ocitest.Must(iso.Write(file, iso.Volume{Label: "EDGE", Boot: iso.File{Name: "EFI.IMG", Range: boot}}))
	if _, err := ReadInstaller(file, size-1); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Error(err)
	}
	return ocitest.Must(ReadInstaller(file, size))
}

func TestAStickKeepsNoTableOrTokenOfItsEarlierUses(t *testing.T) {
	if testing.Short() {
		t.Skip("slow: it writes and searches hundreds of MiB")
	}
	t.Parallel()
	node, _ := newImage(t, flashtest.Options{Boot: 90 << 20})
	stick, _ := installed(t, node)
	for _, next := range []struct {
		image *Image
		token string
	}{{newInstaller(t, 40<<20), "second-token"}, {newInstaller(t, iso.HeadSize), "third-token"}} {
		check(t, next.image.Personalise(bootspec.Personal{Token: next.token}))
		ocitest.Must(Write(t.Context(), Disk{Medium: stick, Size: diskSize}, next.image, nil))
		if start := read(t, stick, between(0, 100<<20)); bytes.Count(start, []byte(`-token"`)) != 1 || !bytes.Contains(start, []byte(next.token)) {
			t.Errorf("the stick does not hold %s alone", next.token)
		}
		if table, err := gpt.Read(stick, diskSize); err == nil {
			t.Errorf("the stick still has %+v", table)
		}
	}
}

func TestAStickMustSuitTheInstaller(t *testing.T) {
	t.Parallel()
	image := newInstaller(t, iso.HeadSize)
	for stick, fits := range map[Target]bool{
		{Kind: Device, Size: image.Size, SectorSize: 512}:       true,
		{Kind: Device, Size: image.Size - 512, SectorSize: 512}: false,
		{Kind: Device, Size: image.Size, SectorSize: 4096}:      false,
	} {
		if err := stick.Check(image); fits != (err == nil) || !fits && !strings.Contains(err.Error(), "use another stick") {
			t.Errorf("%+v: %v", stick, err)
		}
	}
}
