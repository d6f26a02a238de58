package slot

import (
	"bytes"
	"cmp"
	"debug/pe"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

const (
	// tries is 2, so that a single power cut does not fail a good root's trial.
	tries = 2
	// draftPath holds a kernel image while it is written. The boot loader does not look there.
	draftPath = "/bundler/next.efi"
)

var (
	entryDir = path.Dir(uki.EntryPath(1, 0))
	// systemd-boot counts in the name: +2 becomes +1-1, and then +0-2.
	entryName = regexp.MustCompile(`(?i)^bundler-(\d{1,18})(?:\+(\d{1,9})(?:-\d+)?)?\.efi$`)
)

// entry is a kernel image on the ESP.
type entry struct {
	path     string
	sequence uint64
	// counted means that the name has a boot counter, and left is the number of tries that remain.
	counted bool
	left    int
	// root is zero if the image's command line names none.
	root bootspec.Root
	size int64
}

func (e *entry) exhausted() bool { return e.counted && e.left == 0 }

func parseEntry(name string) (entry, bool) {
	match := entryName.FindStringSubmatch(name)
	if match == nil {
		return entry{}, false
	}
	// The pattern admits only numbers that fit.
	sequence, _ := strconv.ParseUint(match[1], 10, 64)
	left, _ := strconv.Atoi(match[2])
	return entry{path: entryDir + "/" + name, sequence: sequence, counted: match[2] != "", left: left}, true
}

// rootOf returns the root that a kernel image boots.
func rootOf(image []byte) (bootspec.Root, error) {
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

func (m *machine) surveyESP(do func(*fat.Contents) error) error {
	return m.withPartition(bootspec.ESP, os.O_RDONLY, func(d device) error {
		esp, err := fat.Survey(d, d.size)
		if err != nil {
			return fmt.Errorf("reading the ESP: %w", err)
		}
		return do(esp)
	})
}

func listEntries(esp *fat.Contents) (entries []entry, err error) {
	names, err := esp.List(entryDir)
	for _, name := range names {
		if e, ours := parseEntry(name); ours {
			entries = append(entries, e)
		}
	}
	return entries, err
}

// readEntries lists the entries in systemd-boot's order. If an interrupted rename has left one image under two names,
// the name without a counter comes first.
func (m *machine) readEntries() error {
	return m.surveyESP(func(esp *fat.Contents) (err error) {
		if m.entries, err = listEntries(esp); err != nil {
			return err
		}
		for i, e := range m.entries {
			image, err := esp.ReadFile(e.path)
			if err != nil {
				return fmt.Errorf("reading %s on the ESP: %w", e.path, err)
			}
			m.entries[i].size = int64(len(image))
			m.entries[i].root, _ = rootOf(image) // the boot loader skips a malformed image too
		}
		rank := func(yes bool) int { return map[bool]int{true: 1}[yes] }
		slices.SortFunc(m.entries, func(a, b entry) int {
			return cmp.Or(rank(a.exhausted())-rank(b.exhausted()), cmp.Compare(b.sequence, a.sequence), rank(a.counted)-rank(b.counted))
		})
		return nil
	})
}

func (m *machine) entryOf(root bootspec.Root) *entry {
	if i := slices.IndexFunc(m.entries, func(e entry) bool { return e.root == root }); i >= 0 {
		return &m.entries[i]
	}
	return nil
}

// imageOf reads the kernel image of a root that has an entry.
func (m *machine) imageOf(root bootspec.Root) (image []byte, err error) {
	err = m.surveyESP(func(esp *fat.Contents) (err error) {
		image, err = esp.ReadFile(m.entryOf(root).path)
		return err
	})
	return image, err
}

func (m *machine) editESP(do func(*fat.Editor) error) error {
	if m.DryRun {
		return nil
	}
	err := m.withPartition(bootspec.ESP, os.O_RDWR, func(d device) error {
		esp, err := fat.Edit(d, d.size)
		if err != nil {
			return err
		}
		if err := esp.Remove(draftPath); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return do(esp)
	})
	if err != nil {
		return fmt.Errorf("changing the ESP: %w", err)
	}
	return m.readEntries()
}

// keepEntries leaves one entry for each of these roots, and removes the others.
func (m *machine) keepEntries(roots ...bootspec.Root) error {
	unwanted := slices.DeleteFunc(slices.Clone(m.entries), func(e entry) bool {
		return slices.Contains(roots, e.root) && m.entryOf(e.root).path == e.path
	})
	if len(unwanted) == 0 {
		return nil
	}
	return m.editESP(func(esp *fat.Editor) error {
		for _, e := range unwanted {
			if err := esp.Remove(e.path); err != nil {
				return err
			}
		}
		return nil
	})
}

// addEntry writes image to the ESP, verifies it, and makes it the default entry with a boot counter.
func (m *machine) addEntry(image []byte) error {
	var last uint64
	for _, e := range m.entries {
		last = max(last, e.sequence)
	}
	return m.editESP(func(esp *fat.Editor) error {
		if err := esp.Create(draftPath, image); err != nil {
			return err
		}
		if err := m.withPartition(bootspec.ESP, os.O_RDONLY, device.uncache); err != nil {
			return err
		}
		if stored, err := esp.ReadFile(draftPath); err != nil || !bytes.Equal(stored, image) {
			return cmp.Or(err, errors.New("the kernel image reads back changed; check this node's drive"))
		}
		return esp.Rename(draftPath, uki.EntryPath(last+1, tries))
	})
}

// bless marks the running root good, by removing the counter from its entry's name.
func (m *machine) bless() error {
	own := m.entryOf(m.booted.Root)
	return m.editESP(func(esp *fat.Editor) error { return esp.Rename(own.path, uki.EntryPath(own.sequence, 0)) })
}

// demote sets the running root's remaining tries to zero, so that any other entry boots first.
func (m *machine) demote() error {
	own := m.entryOf(m.booted.Root)
	if own == nil || own.exhausted() {
		return nil
	}
	spent := fmt.Sprintf("%s+0-%d.efi", strings.TrimSuffix(uki.EntryPath(own.sequence, 0), ".efi"), tries)
	return m.editESP(func(esp *fat.Editor) error { return esp.Rename(own.path, spent) })
}
