package slot

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// draftPath holds a kernel image while it is written. The boot loader does not look there.
const draftPath = "/bundler/next.efi"

func (m *machine) surveyESP(do func(*fat.Contents) error) error {
	return m.withPartition(bootspec.ESP, os.O_RDONLY, func(d device) error {
		esp, err := fat.Survey(d, d.size)
		if err != nil {
			return fmt.Errorf("reading the ESP: %w", err)
		}
		return do(esp)
	})
}

// readEntries lists the entries in systemd-boot's order, and sets the spare apart.
func (m *machine) readEntries() error {
	return m.surveyESP(func(esp *fat.Contents) error {
		all, err := uki.List(esp)
		m.entries, m.spare = nil, nil
		for _, e := range all {
			if e.Sequence == uki.SpareSequence {
				m.spare = &e
			} else {
				m.entries = append(m.entries, e)
			}
		}
		return err
	})
}

func (m *machine) entryOf(root bootspec.Root) *uki.Installed {
	if i := slices.IndexFunc(m.entries, func(e uki.Installed) bool { return e.Root == root }); i >= 0 {
		return &m.entries[i]
	}
	return nil
}

func (m *machine) readImage(e *uki.Installed) (image []byte, err error) {
	err = m.surveyESP(func(esp *fat.Contents) (err error) {
		image, err = esp.ReadFile(e.File)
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

// keepEntries leaves one entry for each of these roots, and the spare if it is for one of them. It removes the others.
func (m *machine) keepEntries(roots ...bootspec.Root) error {
	unwanted := slices.DeleteFunc(slices.Clone(m.entries), func(e uki.Installed) bool {
		return slices.Contains(roots, e.Root) && m.entryOf(e.Root).File == e.File
	})
	if m.spare != nil && !slices.Contains(roots, m.spare.Root) {
		unwanted = append(unwanted, *m.spare)
	}
	if len(unwanted) == 0 {
		return nil
	}
	return m.editESP(func(esp *fat.Editor) error {
		for _, e := range unwanted {
			if err := esp.Remove(e.File); err != nil {
				return err
			}
		}
		return nil
	})
}

// nextEntry returns an entry that would boot before all the others.
func (m *machine) nextEntry() uki.Entry {
	var last uint64
	for _, e := range m.entries {
		last = max(last, e.Sequence)
	}
	return uki.Entry{Sequence: last + 1}
}

// addEntry writes image to the ESP, verifies it, and only then gives it the entry's name.
func (m *machine) addEntry(image []byte, e uki.Entry) error {
	return m.editESP(func(esp *fat.Editor) error {
		if m.spare != nil && (e.Sequence == uki.SpareSequence || esp.Free() < int64(len(image))) {
			// The spare may be the only sound copy of this image, which a power cut must not take.
			if stored, _ := esp.ReadFile(m.spare.File); e.Sequence != uki.SpareSequence && bytes.Equal(stored, image) {
				return esp.Rename(m.spare.File, e.Path())
			}
			if err := esp.Remove(m.spare.File); err != nil {
				return err
			}
		}
		if err := esp.Create(draftPath, image); err != nil {
			return err
		}
		if err := m.withPartition(bootspec.ESP, os.O_RDONLY, device.uncache); err != nil {
			return err
		}
		if stored, err := esp.ReadFile(draftPath); err != nil || !bytes.Equal(stored, image) {
			return cmp.Or(err, errors.New("the kernel image reads back changed; check this node's drive"))
		}
		return esp.Rename(draftPath, e.Path())
	})
}

// recount changes the boot counter of a root's entry, if it has one. It writes nothing if the counter stays as it is.
func (m *machine) recount(root bootspec.Root, edit func(uki.Entry) uki.Entry) error {
	e := m.entryOf(root)
	if e == nil {
		return nil
	}
	to := edit(e.Entry)
	if to == e.Entry {
		return nil
	}
	return m.editESP(func(esp *fat.Editor) error { return uki.Recount(esp, to) })
}

// bless marks the running root good, by removing the counter from its entry's name.
func (m *machine) bless() error { return m.recount(m.booted.Root, uki.Entry.Uncounted) }

// demote sets the running root's remaining tries to zero, so that any other entry boots first.
func (m *machine) demote() error { return m.recount(m.booted.Root, uki.Entry.Spent) }
