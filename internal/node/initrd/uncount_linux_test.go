package initrd

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/uki"
)

func TestOnlyAGoodRootGetsItsTryBack(t *testing.T) {
	t.Parallel()
	const size = 34 << 20
	for booted, want := range map[string]string{
		"bundler-2+2-1001.efi": "bundler-2+3-1000.efi",
		"bundler-2+0-2003.efi": "bundler-2+1-2002.efi",
		"bundler-2+1-1.efi":    "bundler-2+1-1.efi",
		"bundler-2.efi":        "bundler-2.efi",
	} {
		esp := ocitest.Must(os.Create(filepath.Join(t.TempDir(), "esp")))
		t.Cleanup(func() { _ = esp.Close() })
		entry, _ := uki.ParseEntry(booted)
		volume := fat.Volume{Size: size, SectorSize: 512, Label: "ESP", Files: map[string][]byte{entry.Path(): []byte("image")}}
		for _, err := range []error{esp.Truncate(size), fat.Write(esp, volume), uncountBoot(esp.Name(), entry)} {
			if err != nil {
				t.Fatal(err)
			}
		}
		if names := ocitest.Must(ocitest.Must(fat.Survey(esp, size)).List(uki.EntryDir)); !slices.Equal(names, []string{want}) {
			t.Errorf("%s became %q", booted, names)
		}
	}
}
