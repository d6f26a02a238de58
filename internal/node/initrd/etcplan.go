package initrd

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/pkg/store"
)

// etcPlan holds the changes that adapt the upper layer to another root.
type etcPlan struct {
	// unmasked are the directories that lose their opaque mark. dropped are the entries that only copy the old root,
	// children first. Neither changes what the old root shows, so both may be interrupted. Every other change waits
	// until record is stored, so that the next boot of either root can finish it.
	unmasked, dropped []string
	record            *etcRecord

	old   *etcRecord
	upper etcLayer
	// back is the switch that this one reverses, if any.
	back etcSwitch
}

func planSwitch(old *etcRecord, upper etcLayer, root store.Digest, etc etcLayer) *etcPlan {
	p := &etcPlan{old: old, upper: etcLayer{maps.Clone(upper.Entries), upper.Accounts}}
	p.record = &etcRecord{
		Version: etcRecordVersion, Root: root, Etc: etc,
		Hidden: map[string]string{}, HiddenRows: map[string]map[string]string{},
		Last: etcSwitch{From: old.Root, Hidden: old.Hidden, Edits: map[string]string{}, Merges: map[string]accountMerge{}, Unfinished: true},
	}
	if old.Last.From == root {
		p.back = old.Last
	}
	p.clearOpaque()
	p.dropCopies()
	p.mergeAccounts()
	p.recordEdits()
	return p
}

func editState(e etcEntry) string {
	if e.opaque {
		return e.state() + " opaque"
	}
	return e.state()
}

// isOldEdit reports whether name was already a local change, as it is now, under the root that a fallback returns to.
func (p *etcPlan) isOldEdit(name string) bool {
	_, merged := p.back.Merges[name]
	return merged || p.back.Edits[name] == editState(p.upper.Entries[name])
}

func (p *etcPlan) matchesOldRoot(name string) bool {
	entry := p.upper.Entries[name]
	return entry.state() == p.old.Etc.Entries[name].state() && !entry.opaque && !p.upper.covers(name) && !p.isOldEdit(name)
}

// clearOpaque finds the opaque directories that hide none of the old root's entries, as after `mv` or a restore.
func (p *etcPlan) clearOpaque() {
	for _, dir := range keys(p.upper.Entries) {
		entry := p.upper.Entries[dir]
		if !entry.opaque || p.isOldEdit(dir) {
			continue
		}
		complete := true
		for name := range p.old.Etc.Entries {
			if _, ok := p.upper.Entries[name]; !ok && strings.HasPrefix(name, dir+"/") {
				complete = false
			}
		}
		if complete {
			entry.opaque = false
			p.upper.Entries[dir], p.unmasked = entry, append(p.unmasked, dir)
		}
	}
}

func (p *etcPlan) dropCopies() {
	names := keys(p.upper.Entries)
	// An entry with hard links is dropped only if all of its links are.
	repeats := map[uint64]uint64{}
	for _, name := range names {
		if p.matchesOldRoot(name) {
			repeats[p.upper.Entries[name].inode]++
		}
	}
	occupied := map[string]bool{".": true}
	for _, name := range slices.Backward(names) {
		entry := p.upper.Entries[name]
		if p.matchesOldRoot(name) && !occupied[name] && repeats[entry.inode] >= entry.links {
			delete(p.upper.Entries, name)
			p.dropped = append(p.dropped, name)
		} else {
			occupied[path.Dir(name)] = true
		}
	}
}

func (p *etcPlan) mergeAccounts() {
	was, next, after := p.old.Etc, p.record.Etc, etcLayer{p.upper.Entries, maps.Clone(p.upper.Accounts)}
	for _, f := range accountFiles {
		hidden := map[string]string{}
		if before := p.upper.Accounts[f.name]; p.mergeable(f.name) && !bytes.Equal(was.Accounts[f.name], next.Accounts[f.name]) {
			merged, conflicts := f.merge(was.Accounts[f.name], before, next.Accounts[f.name])
			if undo, ok := p.back.Merges[f.name]; ok {
				merged, _ = f.merge(undo.After, before, undo.Before)
			}
			wasRows := parseRows(was.Accounts[f.name])
			if f.follows != "" {
				// When the root removes an account, its row goes too, even if the password was set locally.
				nextRows, accounts := parseRows(next.Accounts[f.name]), after.showsRows(f.follows, next)
				merged = withoutRows(merged, func(name string) bool { return wasRows[name] != "" && nextRows[name] == "" && accounts[name] == "" })
			}
			for _, name := range conflicts {
				hidden[name] = digest(wasRows[name])
			}
			p.record.Last.Merges[f.name], after.Accounts[f.name] = accountMerge{before, merged}, merged
		}
		maps.Copy(hidden, p.old.HiddenRows[f.name])
		if len(hidden) > 0 {
			p.record.HiddenRows[f.name] = hidden
		}
	}
}

func (p *etcPlan) mergeable(name string) bool {
	fileOrNone := func(e etcEntry) bool { return e.is(kindFile) || e.is(0) }
	return isAccountFile(name) && p.upper.Entries[name].is(kindFile) && fileOrNone(p.old.Etc.Entries[name]) && fileOrNone(p.record.Etc.Entries[name])
}

// recordEdits records the local changes, and each of the new root's changes that one of them may hide.
func (p *etcPlan) recordEdits() {
	was, next, last := p.old.Etc.Entries, p.record.Etc.Entries, &p.record.Last
	for name, entry := range p.upper.Entries {
		if !p.matchesOldRoot(name) {
			last.Edits[name] = editState(entry)
		}
	}
	all := maps.Clone(was)
	maps.Copy(all, next)
	for _, name := range keys(all) {
		entry, local := p.upper.Entries[name]
		// An unchanged directory is in the upper layer only because something inside it is.
		holder := entry.is(kindDir) && p.matchesOldRoot(name)
		switch {
		case was[name].state() == next[name].state(), !local && !p.upper.covers(name), p.mergeable(name):
		case holder && next[name].is(kindDir):
			last.Dirs = append(last.Dirs, name)
		case holder && next[name].is(0), p.underOldEdit(name):
		default:
			p.record.Hidden[name] = was[name].state()
		}
	}
	maps.Copy(p.record.Hidden, p.old.Hidden)
	maps.Copy(p.record.Hidden, p.back.Hidden)
}

// underOldEdit applies isOldEdit to name or, if that is not in the upper layer, to its nearest parent that is.
func (p *etcPlan) underOldEdit(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if _, ok := p.upper.Entries[name]; ok {
			break
		}
	}
	return p.isOldEdit(name)
}
