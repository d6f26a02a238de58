package host

import (
	"regexp"
	"strings"

	"github.com/bundler/bundler/internal/base/textfile"
)

// lockFormat is a package manager's format for version locks. Files are edited as text, to leave other entries as is.
type lockFormat struct {
	bundled, installed string
	zypper             bool
	// starts reports whether a line begins an entry.
	starts func(line, previous string) bool
	// name finds the package that an entry locks.
	name *regexp.Regexp
	// gap goes between entries.
	gap string
}

var lockFormats = []lockFormat{
	{
		bundled: "versionlock.list", installed: "/etc/dnf/plugins/versionlock.list",
		starts: func(_, _ string) bool { return true },
		// A line that starts with "!" excludes a version, and is never ours.
		name: regexp.MustCompile(`^\s*(?:\d+:)?([^\s#!:]+)-[^\s-]+-[^\s-]+\s*$`),
	},
	{
		bundled: "versionlock.toml", installed: "/etc/dnf/versionlock.toml", gap: "\n",
		starts: func(line, _ string) bool { return strings.HasPrefix(strings.ReplaceAll(line, " ", ""), "[[packages]]") },
		name:   regexp.MustCompile(`(?m)^\s*name\s*=\s*["']([^"']+)["']`),
	},
	{
		bundled: "zypp.locks", installed: "/etc/zypp/locks", zypper: true, gap: "\n",
		starts: func(line, previous string) bool { return line != "" && previous == "" },
		name:   regexp.MustCompile(`(?m)^\s*solvable_name\s*:\s*(\S+)`),
	},
}

var (
	tomlVersion    = regexp.MustCompile(`(?m)^\s*version\s*=.*\n`)
	tomlNoPackages = regexp.MustCompile(`(?m)^packages\s*=\s*\[\s*\]\s*\n`)
)

// lockChange is a lock file's content before, during and after a transaction.
type lockChange struct {
	file                  string
	before, during, after string
}

func (h *Host) planLocks(p Packages) ([]lockChange, error) {
	var changes []lockChange
	for _, format := range lockFormats {
		if format.zypper != usesZypper(p.OS) {
			continue
		}
		ours, err := h.Read(p.RepoDir + "/locks/" + format.bundled)
		if err != nil {
			return nil, err
		}
		before, err := h.Read(format.installed)
		if err != nil {
			return nil, err
		}
		if ours != "" {
			changes = append(changes, format.merge(string(textfile.Decode([]byte(before))), ours, p))
		}
	}
	return changes, nil
}

func (f lockFormat) merge(before, ours string, p Packages) lockChange {
	replaced := map[string]bool{}
	for _, name := range p.Remove {
		replaced[name] = true
	}
	for _, entry := range f.entries(ours) {
		replaced[f.nameIn(entry)] = true
	}
	delete(replaced, "")

	var others strings.Builder
	for _, entry := range f.entries(before) {
		if !replaced[f.nameIn(entry)] {
			others.WriteString(entry)
			continue
		}
		// A comment here may well be about the next entry.
		for line := range strings.Lines(entry) {
			if strings.HasPrefix(line, "#") && !strings.Contains(ours, line) {
				others.WriteString(line)
			}
		}
	}
	change := lockChange{file: f.installed, before: before, during: others.String()}
	kept := tomlNoPackages.ReplaceAllString(change.during, "")
	if !tomlVersion.MatchString(kept) {
		kept = tomlVersion.FindString(ours) + kept
	}
	var added strings.Builder
	for _, entry := range f.entries(ours) {
		if f.nameIn(entry) != "" {
			added.WriteString(entry)
		}
	}
	kept = strings.TrimRight(kept, "\r\n")
	if kept != "" {
		kept += "\n" + f.gap
	}
	change.after = kept + added.String()
	return change
}

// entries splits a file into pieces, each of which locks at most one package.
func (f lockFormat) entries(text string) []string {
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	var entries []string
	start, end, previous := 0, 0, ""
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		if end > 0 && f.starts(trimmed, previous) {
			entries, start = append(entries, text[start:end]), end
		}
		end, previous = end+len(line), trimmed
	}
	return append(entries, text[start:])
}

func (f lockFormat) nameIn(entry string) string {
	// zypper lets one entry name several packages; such an entry is never ours.
	if matches := f.name.FindAllStringSubmatch(entry, 2); len(matches) == 1 {
		return matches[0][1]
	}
	return ""
}

// writeLocks writes one of the three contents of each lock file.
func (h *Host) writeLocks(changes []lockChange, content func(lockChange) string) error {
	for _, change := range changes {
		present, err := h.Read(change.file)
		if err == nil && strings.TrimSpace(present) != strings.TrimSpace(content(change)) {
			err = h.write(change.file, content(change))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
