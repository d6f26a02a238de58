package initrd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bundler/bundler/pkg/store"
)

const etcRecordVersion = 1

// etcRecord describes the root to which the upper layer of /etc was last adapted.
type etcRecord struct {
	Version int          `json:"version"`
	Root    store.Digest `json:"root"`
	Etc     etcLayer     `json:"etc"`
	// Hidden maps each path where a local change hides the root's change to the root's earlier state there.
	Hidden map[string]string `json:"hidden,omitempty"`
	// HiddenRows is the same for the rows of account files, by file and then by name.
	HiddenRows map[string]map[string]string `json:"hiddenRows,omitempty"`
	Last       etcSwitch                    `json:"last,omitzero"`
}

// etcSwitch records the last change of root, so that it can be finished or undone. A new root may contain the same edit
// that was made locally, and that edit must survive a fallback.
type etcSwitch struct {
	From store.Digest `json:"from"`
	// Edits has the state of each local change at the time of the switch.
	Edits  map[string]string       `json:"edits,omitempty"`
	Merges map[string]accountMerge `json:"merges,omitempty"`
	// Hidden is what etcRecord.Hidden was under the previous root.
	Hidden map[string]string `json:"hidden,omitempty"`
	// Dirs are the directories that must take the new root's owner, mode and extended attributes.
	Dirs []string `json:"folders,omitempty"`
	// Unfinished is set until Merges and Dirs have been applied to the upper layer.
	Unfinished bool `json:"unfinished,omitempty"`
}

type accountMerge struct {
	Before []byte `json:"before"`
	After  []byte `json:"after"`
}

var errNewerRecord = errors.New("a newer root wrote it")

func parseEtcRecord(data []byte) (*etcRecord, error) {
	var r etcRecord
	err := json.Unmarshal(data, &r)
	switch {
	case r.Version > etcRecordVersion:
		return nil, fmt.Errorf("%s has version %d: %w", etcRecordFile, r.Version, errNewerRecord)
	case err == nil && (r.Version < 1 || len(r.Etc.Entries) == 0):
		err = errors.New("it describes no root")
	}
	for _, name := range slices.Concat(keys(r.Etc.Entries), keys(r.Hidden), keys(r.Last.Hidden)) {
		// A loop that walks up to "." would never end on an invalid path.
		if !fs.ValidPath(name) {
			err = fmt.Errorf("%.80q is not a path in /etc", name)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", etcRecordFile, err)
	}
	return &r, nil
}

func keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// pruneHidden removes the paths and rows that have stopped hiding a change, and reports whether there were any.
func (r *etcRecord) pruneHidden(upper etcLayer) (pruned bool) {
	settled := func(before, root, shown string) bool {
		is := root == before || root == shown
		pruned = pruned || is
		return is
	}
	maps.DeleteFunc(r.Hidden, func(name, before string) bool {
		return settled(before, r.Etc.Entries[name].state(), upper.shows(name, r.Etc).state())
	})
	maps.DeleteFunc(r.HiddenRows, func(file string, names map[string]string) bool {
		root, shown := parseRows(r.Etc.Accounts[file]), upper.showsRows(file, r.Etc)
		maps.DeleteFunc(names, func(name, before string) bool { return settled(before, digest(root[name]), digest(shown[name])) })
		return len(names) == 0
	})
	return pruned
}

func (r *etcRecord) hiddenPaths() (paths []string) {
	for _, name := range slices.Concat(keys(r.Hidden), keys(r.HiddenRows)) {
		// Nothing reads useradd's backups, such as passwd-, so they are not worth reporting.
		if file, backup := strings.CutSuffix(name, "-"); !backup || !isAccountFile(file) {
			paths = append(paths, path.Join("/etc", name))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// HiddenFile lists the local changes to /etc that hide a change in the root, as of this boot.
const HiddenFile = "/run/bundler/hidden.json"

const hiddenVersion = 1

type hiddenList struct {
	Version int      `json:"version"`
	Paths   []string `json:"paths"`
}

// ReadHidden returns the paths in HiddenFile beneath top, or none if there is no such file.
func ReadHidden(top string) ([]string, error) {
	var list hiddenList
	if err := readJSON(top, HiddenFile, hiddenVersion, &list); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return list.Paths, nil
}

func writeHidden(top string, paths []string) error {
	return writeJSON(filepath.Join(top, HiddenFile), hiddenList{hiddenVersion, append([]string{}, paths...)})
}
