package uki

import (
	"bytes"
	"cmp"
	"debug/pe"
	"errors"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Installed is a kernel image on an ESP.
type Installed struct {
	Entry
	// File is its path, as the ESP spells it.
	File string
	// Root is zero if the image cannot be read, or if its command line names none.
	Root bootspec.Root
	Size int64
}

// RootOf returns the root that a kernel image boots.
func RootOf(image []byte) (bootspec.Root, error) {
	file, err := pe.NewFile(bytes.NewReader(image))
	if err != nil {
		return bootspec.Root{}, err
	}
	section := file.Section(".cmdline")
	if section == nil {
		return bootspec.Root{}, errors.New("it has no command line")
	}
	line, err := section.Data()
	if err != nil {
		return bootspec.Root{}, err
	}
	return bootspec.ParseRoot(strings.TrimRight(string(line), "\x00"))
}

// List returns an ESP's kernel images in systemd-boot's order. If an interrupted rename has left one image under two
// names, a name that is not on trial comes first.
func List(esp *fat.Contents) ([]Installed, error) {
	all, err := listNames(esp)
	for i, e := range all {
		// The boot loader also skips an image that is unreadable or malformed.
		if image, err := esp.ReadFile(e.File); err == nil {
			all[i].Size = int64(len(image))
			all[i].Root, _ = RootOf(image)
		}
	}
	return all, err
}

func listNames(esp *fat.Contents) (all []Installed, err error) {
	names, err := esp.List(EntryDir)
	for _, name := range names {
		if e, ours := ParseEntry(name); ours {
			all = append(all, Installed{Entry: e, File: EntryDir + "/" + name})
		}
	}
	rank := func(yes bool) int { return map[bool]int{true: 1}[yes] }
	slices.SortStableFunc(all, func(a, b Installed) int {
		return cmp.Or(rank(a.Exhausted())-rank(b.Exhausted()), cmp.Compare(b.Sequence, a.Sequence), rank(a.Standing() == OnTrial)-rank(b.Standing() == OnTrial))
	})
	return all, err
}

// Recount renames the kernel image that has the entry's sequence, and removes any other name that it has.
func Recount(esp *fat.Editor, to Entry) error {
	all, err := listNames(esp.Contents)
	if err != nil {
		return err
	}
	names := slices.DeleteFunc(all, func(e Installed) bool { return e.Sequence != to.Sequence })
	named := slices.ContainsFunc(names, func(e Installed) bool { return e.Entry == to })
	for _, e := range names {
		switch {
		case e.Entry == to:
		case named:
			err = esp.Remove(e.File)
		default:
			named, err = true, esp.Rename(e.File, to.Path())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
