package initrd

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/pkg/store"
)

// etcPlan fits the upper layer to another root.
type etcPlan struct {
	// unmasked are opaque folders that need not be, and dropped are entries that only repeat the old
	// root, each before its folder. Neither changes what is seen over the old root, so both may be
	// cut short. All else happens once record is stored, and the next boot of any root finishes it.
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

// isOldEdit reports whether name was a local change under the root that is returning, and is still the same.
func (p *etcPlan) isOldEdit(name string) bool {
	_, merged := p.back.Merges[name]
	return merged || p.back.Edits[name] == editState(p.upper.Entries[name])
}

func (p *etcPlan) matchesOldRoot(name string) bool {
	entry := p.upper.Entries[name]
	return entry.state() == p.old.Etc.Entries[name].state() && !entry.opaque && !p.upper.covers(name) && !p.isOldEdit(name)
}

// clearOpaque finds opaque folders that leave nothing of the root out, as after `mv` or a restore.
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
	// Hard links that were made locally go together or not at all.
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
				// A password that was set locally goes with its account.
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

// recordEdits notes the local changes, and each change of the root's that may be hidden by one.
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
		// Such a folder is in the upper layer only for what it holds.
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

// underOldEdit is predates for the local entry that decides what is seen at name.
func (p *etcPlan) underOldEdit(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if _, ok := p.upper.Entries[name]; ok {
			break
		}
	}
	return p.isOldEdit(name)
}
