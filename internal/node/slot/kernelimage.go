package slot

import (
	"errors"
	"maps"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/store"
)

// heals reports whether a root has finished a boot with a program that counts boots and knows how to go back.
func (r *record) heals(root *Root) bool { return root != nil && r.Images[root.Hash] != "" }

func (r *record) pruneImages() {
	maps.DeleteFunc(r.Images, func(hash, _ store.Digest) bool {
		return (r.Good == nil || hash != r.Good.Hash) && (r.Previous == nil || hash != r.Previous.Hash)
	})
}

// learnImage records the digest of the running root's kernel image, which is sound if it has only just booted.
func (m *machine) learnImage() error {
	e := m.entryOf(m.booted.Root)
	// If the record was lost, it may be the spare that has booted.
	if m.spare != nil && m.spare.Root == m.booted.Root && (e == nil || e.Exhausted()) {
		e = m.spare
	}
	if e == nil || m.heals(m.Good) {
		return nil
	}
	image, err := m.readImage(e)
	if err != nil {
		return err
	}
	if m.Images == nil {
		m.Images = map[store.Digest]store.Digest{}
	}
	m.Images[m.Good.Hash] = store.BlobOf(image).Digest
	return nil
}

// soundImage reads root's kernel image from an entry, which may be nil, and verifies it if its digest is on record.
func (m *machine) soundImage(e *uki.Installed, root Root) ([]byte, error) {
	if e != nil && e.Root == root.verity() {
		image, err := m.readImage(e)
		if err != nil || !m.heals(&root) || store.BlobOf(image).Digest == m.Images[root.Hash] {
			return image, err
		}
	}
	return nil, failure.Verification.Errorf("the kernel image of root %s is damaged or missing", root.Hash.Short())
}

// checkStarts fails unless root's kernel image is sound, the firmware would start it, and it could open the data partition.
func (m *machine) checkStarts(root Root) error {
	image, err := m.soundImage(m.entryOf(root.verity()), root)
	if err != nil {
		return err
	}
	return errors.Join(m.checkFirmware(image), m.checkUnlocks(image))
}

// mendImage replaces the good root's kernel image from the spare, if it is damaged.
func (m *machine) mendImage(good Root) error {
	_, damage := m.soundImage(m.entryOf(good.verity()), good)
	if damage == nil || !m.heals(&good) {
		return nil
	}
	image, err := m.soundImage(m.spare, good)
	if err != nil || m.checkFirmware(image) != nil {
		return damage
	}
	m.found(bootspec.ESP, damage)
	return m.replaceImage(good, image)
}

// replaceImage adds a new entry for the good root, and only then removes the damaged one.
func (m *machine) replaceImage(good Root, image []byte) error {
	if err := m.addEntry(image, m.nextEntry()); err != nil {
		return err
	}
	m.repaired(bootspec.ESP)
	kept := []bootspec.Root{good.verity()}
	if m.Previous != nil {
		kept = append(kept, m.Previous.verity())
	}
	return m.keepEntries(kept...)
}

// keepSpare copies the good root's kernel image to the spare entry, unless that has it, or the ESP has no room.
func (m *machine) keepSpare() error {
	if _, err := m.soundImage(m.spare, *m.Good); err == nil || !m.heals(m.Good) {
		return nil
	}
	image, err := m.soundImage(m.entryOf(m.booted.Root), *m.Good)
	if err != nil {
		return nil //nolint:nilerr // finishBoot has reported it
	}
	var room int64
	if err := m.surveyESP(func(esp *fat.Contents) error { room = esp.Free(); return nil }); err != nil {
		return err
	}
	if m.spare != nil {
		room += m.spare.Size
	}
	if room < int64(len(image)) {
		return nil
	}
	return m.addEntry(image, uki.Entry{Sequence: uki.SpareSequence})
}
