package login

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	passwdFile = "/etc/passwd"
	shadowFile = "/etc/shadow"
)

// The columns of shadow(5). The first two are also those of passwd(5).
const (
	hashColumn, changedColumn, maxAgeColumn, expiryColumn = 1, 2, 4, 7
	shadowColumns                                         = 9
	// neverAges is the maximum age that stands for none.
	neverAges = "99999"
)

func isRoots(line string) bool { return strings.HasPrefix(line, "root:") }

func rootsHash(disk *rootdir.Chroot) string {
	for line := range strings.Lines(disk.Text(shadowFile)) {
		if isRoots(line) {
			return strings.Split(line, ":")[hashColumn]
		}
	}
	return ""
}

// setRootsHash also lifts any limit on the password's age, since a node's clock may be wrong. It leaves the other
// columns alone, so that /init can merge a later root's without a conflict.
func setRootsHash(disk *rootdir.Chroot, hash string) error {
	err := editRoot(disk, shadowFile, func(row []string) []string {
		row = append(row, make([]string, max(0, shadowColumns-len(row)))...)
		row[hashColumn], row[expiryColumn] = hash, ""
		if row[changedColumn] == "0" {
			row[changedColumn] = ""
		}
		if row[maxAgeColumn] != neverAges {
			row[maxAgeColumn] = ""
		}
		return row
	})
	if err != nil {
		return err
	}
	// Without the x, login does not look at /etc/shadow.
	return editRoot(disk, passwdFile, func(row []string) []string {
		if len(row) == 1 {
			return strings.Split("root:x:0:0:root:/root:/bin/sh", ":")
		}
		row[hashColumn] = "x"
		return row
	})
}

// editRoot changes root's row. If the file has none, edit gets the name alone.
func editRoot(disk *rootdir.Chroot, name string, edit func(row []string) []string) error {
	data, err := disk.ReadFile(name)
	if err != nil && !rootdir.Absent(err) {
		return err
	}
	lines := strings.Split(string(data), "\n")
	i := slices.IndexFunc(lines, isRoots)
	if i < 0 {
		i, lines = 0, slices.Insert(lines, 0, "root")
	}
	lines[i] = strings.Join(edit(strings.Split(lines[i], ":")), ":")
	if text := strings.Join(lines, "\n"); text != string(data) {
		return rewrite(disk, name, text, map[string]layout.Mode{shadowFile: 0o600, passwdFile: 0o644}[name])
	}
	return nil
}

// rewrite replaces a file durably, and keeps its owner and mode. A new file gets mode.
func rewrite(disk *rootdir.Chroot, name, text string, mode layout.Mode) error {
	entry := layout.Entry{Path: name, Type: layout.File, Mode: mode}
	if info, _ := disk.Stat(name); info != nil {
		entry.Mode = layout.Mode(info.Mode().Perm())
		if stat, known := info.Sys().(*syscall.Stat_t); known {
			entry.Owner, entry.Group = strconv.Itoa(int(stat.Uid)), strconv.Itoa(int(stat.Gid))
		}
	}
	if err := disk.Put(entry, strings.NewReader(text)); err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	return nil
}
