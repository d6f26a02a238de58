package efivar

import (
	"os"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/gpt"
)

var esp = gpt.Partition{Range: gpt.Range{Offset: 1 << 20, Size: 320 << 20}, Number: 1, GUID: "01020304-0506-0708-090a-0b0c0d0e0f10"}

func TestTheEntryNamesThePartitionInTheDisksOwnSectors(t *testing.T) {
	t.Parallel()
	want := "\x01\x00\x00\x00\x38\x00b\x00u\x00n\x00d\x00l\x00e\x00r\x00\x00\x00" +
		"\x04\x01\x2a\x00\x01\x00\x00\x00" + "\x00\x01\x00\x00\x00\x00\x00\x00" + "\x00\x40\x01\x00\x00\x00\x00\x00" +
		"\x04\x03\x02\x01\x06\x05\x08\x07\x09\x0a\x0b\x0c\x0d\x0e\x0f\x10\x02\x02" +
		"\x04\x04\x0a\x00\\\x00A\x00\x00\x00" + "\x7f\xff\x04\x00"
	if got := string(Entry{"bundler", esp, 4096, "/A"}.loadOption()); got != want {
		t.Errorf("%q", got)
	}
}

func TestAnEntryForOneBootLeavesNoTrace(t *testing.T) {
	t.Parallel()
	s := Store(t.TempDir())
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	want := func(names, order string) {
		t.Helper()
		var found []string
		for _, file := range ocitest.Must(os.ReadDir(s.dir())) {
			found = append(found, strings.TrimSuffix(file.Name(), "-"+globalVendor))
		}
		if got := string(ocitest.Must(s.Get("BootOrder"))); strings.Join(found, " ") != names || got != order {
			t.Fatalf("the variables are %s, and the order is %q", found, got)
		}
	}
	must(os.MkdirAll(s.dir(), 0o755))
	must(s.BootFirst(Entry{Title: "bundler", ESP: esp, SectorSize: 512}))
	if !s.NextIsNot("bundler: once") || s.NextIsNot("bundler") {
		t.Error("the entry for the next boot is not recognised")
	}
	for range 2 {
		must(s.BootOnce(Entry{Title: "bundler: once", ESP: esp, SectorSize: 512}))
		want("Boot0000 Boot0001 BootNext BootOrder", "\x00\x00")
	}
	must(s.Set("BootOrder", []byte("\x00\x00\x01\x00")))
	for range 2 {
		must(s.Forget("bundler: once"))
		want("Boot0000 BootOrder", "\x00\x00")
	}
}
