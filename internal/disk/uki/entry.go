package uki

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// EntryDir is where systemd-boot looks for kernel images.
const EntryDir = "/EFI/Linux"

const (
	// TrialTries is 2, so that a single power cut does not fail a sound root's trial.
	TrialTries = 2
	// GoodTries is how many boots in a row a good root may leave unfinished.
	GoodTries = 3
	// SpareSequence is that of a second copy of the good root's kernel image, which boots only if no other entry can.
	SpareSequence = 0
)

// Standing says why an entry's boots are counted. It is the value at which the count of boots starts, because that is
// the only part of the name which systemd-boot keeps and every release of bundler-node accepts.
type Standing int

const (
	// OnTrial is a root that has yet to be marked good.
	OnTrial Standing = 0
	// Good is a root that has passed its trial. If it is damaged, /init gives way to the other root.
	Good Standing = 1000
	// Needed is Good, but the other root could not run RKE2. So /init starts this one even if it is damaged.
	Needed Standing = 2000
)

// Entry is what the name of a kernel image says. systemd-boot counts in the name: +2 becomes +1-1, and then +0-2.
type Entry struct {
	Sequence uint64
	// Counted means that the name has a boot counter. Each boot then takes one from Left, and adds one to Done.
	Counted    bool
	Left, Done int
}

var entryName = regexp.MustCompile(`(?i)^bundler-(\d{1,18})(?:\+(\d{1,9})(?:-(\d{1,9}))?)?\.efi$`)

// ParseEntry reads the name of a file in EntryDir, and reports whether it is one of bundler's.
func ParseEntry(name string) (Entry, bool) {
	match := entryName.FindStringSubmatch(name)
	if match == nil {
		return Entry{}, false
	}
	// The pattern admits only numbers that fit.
	sequence, _ := strconv.ParseUint(match[1], 10, 64)
	left, _ := strconv.Atoi(match[2])
	done, _ := strconv.Atoi(match[3])
	return Entry{Sequence: sequence, Counted: match[2] != "", Left: left, Done: done}, true
}

// Path is the entry's path on the ESP.
func (e Entry) Path() string {
	name := EntryPath(e.Sequence, 0)
	switch {
	case !e.Counted:
		return name
	case e.Left > 0 && e.Done == 0:
		return EntryPath(e.Sequence, e.Left)
	}
	return fmt.Sprintf("%s+%d-%d.efi", strings.TrimSuffix(name, ".efi"), e.Left, e.Done)
}

// Standing is Good for an entry without a counter.
func (e Entry) Standing() Standing {
	switch {
	case !e.Counted:
		return Good
	case e.Done >= int(Needed):
		return Needed
	case e.Done >= int(Good):
		return Good
	}
	return OnTrial
}

// Boots is how many boots have been counted since the counter was last set.
func (e Entry) Boots() int { return max(e.Done-int(e.Standing()), 0) }

// Exhausted reports whether systemd-boot puts the entry after all those that have tries left.
func (e Entry) Exhausted() bool { return e.Counted && e.Left == 0 }

// Uncounted returns the entry without a counter, which is never exhausted.
func (e Entry) Uncounted() Entry { return Entry{Sequence: e.Sequence} }

// Counting returns the entry with a new counter.
func (e Entry) Counting(standing Standing, tries int) Entry {
	return Entry{Sequence: e.Sequence, Counted: true, Left: tries, Done: int(standing)}
}

// Spent returns the entry with no tries left.
func (e Entry) Spent() Entry {
	if !e.Counted {
		e = e.Counting(OnTrial, TrialTries)
	}
	e.Left, e.Done = 0, e.Done+e.Left
	return e
}
