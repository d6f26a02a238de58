package initrd

import (
	"bytes"
	"slices"
	"strings"
)

// accountFile describes a file such as /etc/passwd, in which each row starts with a name and a colon.
type accountFile struct {
	name string
	// lists are the columns that hold comma-separated names.
	lists []int
	// whole is set if a row must be merged as a unit, and not column by column.
	whole bool
	// numbered is set if the third column is an ID.
	numbered bool
	// follows is the file that says which accounts exist. It must come earlier in accountFiles.
	follows string
}

var accountFiles = []accountFile{
	{name: "passwd", numbered: true},
	{name: "group", numbered: true, lists: []int{3}},
	{name: "shadow", follows: "passwd"},
	{name: "gshadow", follows: "group", lists: []int{2, 3}},
	{name: "subuid", whole: true},
	{name: "subgid", whole: true},
}

func isAccountFile(name string) bool {
	return slices.ContainsFunc(accountFiles, func(f accountFile) bool { return f.name == name })
}

// accountRows maps each name to its lines, newlines included. A comment counts as a name.
type accountRows map[string]string

func parseRows(text []byte) accountRows {
	// Concatenating strings would take quadratic time on a file of empty lines, which all share one name.
	gathered := map[string][]byte{}
	for line := range bytes.Lines(text) {
		name, whole := rowName(line)
		gathered[name] = append(gathered[name], whole...)
	}
	rows := accountRows{}
	for name, lines := range gathered {
		rows[name] = string(lines)
	}
	return rows
}

func rowName(line []byte) (name, whole string) {
	text := strings.TrimSuffix(string(line), "\n")
	name, _, _ = strings.Cut(text, ":")
	return name, text + "\n"
}

// merge is a three-way merge: it applies to local what changed from base to next. In a conflict the local change wins,
// and the name is returned. Local lines keep their order, and new ones go last.
func (f accountFile) merge(base, local, next []byte) (merged []byte, conflicts []string) {
	if bytes.Equal(base, local) {
		return next, nil
	}
	was, mine, theirs := parseRows(base), parseRows(local), parseRows(next)
	results, unchanged := accountRows{}, map[string]bool{}
	decide := func(name string) (first bool) {
		if _, decided := results[name]; decided {
			return false
		}
		row, conflict := f.mergeRow(was[name], mine[name], theirs[name])
		if conflict {
			conflicts = append(conflicts, name)
		}
		results[name], unchanged[name] = row, row == mine[name]
		return true
	}
	for line := range bytes.Lines(local) {
		name, whole := rowName(line)
		if first := decide(name); unchanged[name] {
			merged = append(merged, whole...)
		} else if first {
			merged = append(merged, results[name]...)
		}
	}
	for line := range bytes.Lines(next) {
		if name, _ := rowName(line); decide(name) {
			merged = append(merged, results[name]...)
		}
	}
	return merged, conflicts
}

func choose(base, local, next string) (chosen string, conflict bool) {
	if local == base {
		return next, false
	}
	return local, next != base && next != local
}

func (f accountFile) mergeRow(base, local, next string) (row string, conflict bool) {
	row, conflict = choose(base, local, next)
	if !conflict || f.whole || strings.Count(local, "\n") != 1 || strings.Count(next, "\n") != 1 {
		return row, conflict
	}
	was, mine, theirs := columns(base), columns(local), columns(next)
	added := base == ""
	if added {
		was = make([]string, len(mine))
	}
	if len(was) != len(mine) || len(theirs) != len(mine) {
		return local, true
	}
	conflict = false
	for i := range mine {
		var lost bool
		switch {
		case slices.Contains(f.lists, i):
			mine[i] = mergeList(was[i], mine[i], theirs[i])
		case added:
			lost = mine[i] != theirs[i]
		default:
			mine[i], lost = choose(was[i], mine[i], theirs[i])
		}
		conflict = conflict || lost
	}
	return strings.Join(mine, ":") + "\n", conflict
}

func columns(row string) []string { return strings.Split(strings.TrimSuffix(row, "\n"), ":") }

func mergeList(base, local, next string) string {
	was, mine, theirs := listed(base), listed(local), listed(next)
	names := slices.DeleteFunc(strings.Split(local, ","), func(name string) bool { return name == "" || was[name] && !theirs[name] })
	for name := range strings.SplitSeq(next, ",") {
		if name != "" && !was[name] && !mine[name] {
			names, mine[name] = append(names, name), true
		}
	}
	return strings.Join(names, ",")
}

func listed(list string) map[string]bool {
	names := map[string]bool{}
	for name := range strings.SplitSeq(list, ",") {
		names[name] = true
	}
	return names
}

func withoutRows(text []byte, unwanted func(name string) bool) (kept []byte) {
	for line := range bytes.Lines(text) {
		if name, _ := rowName(line); !unwanted(name) {
			kept = append(kept, line...)
		}
	}
	return kept
}

// sharedIDs returns each pair of a root's account and a local account that have the same ID because of a merge.
func sharedIDs(before, after, root []byte) (pairs [][2]string) {
	was, theirs, local := parseRows(before), parseRows(root), map[string]string{}
	id := func(row string) string { return append(columns(row), "", "")[2] }
	// The IDs are split out once, since one name may have thousands of lines.
	wasID := map[string]string{}
	for name, row := range was {
		wasID[name] = id(row)
	}
	for line := range bytes.Lines(after) {
		if name, row := rowName(line); theirs[name] == "" && id(row) != "" {
			local[id(row)] = name
		}
	}
	for line := range bytes.Lines(after) {
		if name, row := rowName(line); theirs[name] != "" && id(row) != wasID[name] && local[id(row)] != "" {
			pairs = append(pairs, [2]string{name, local[id(row)]})
		}
	}
	return pairs
}
