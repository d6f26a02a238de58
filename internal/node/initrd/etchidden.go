package initrd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// HiddenFile lists the local changes to /etc that hide a change of the root's own, as of this boot.
const HiddenFile = "/run/bundler/hidden.json"

const hiddenVersion = 1

type hiddenList struct {
	Version int      `json:"version"`
	Paths   []string `json:"paths"`
}

// ReadHidden returns the paths in HiddenFile beneath top, or none if there is no such file.
func ReadHidden(top string) ([]string, error) {
	data, err := os.ReadFile(filepath.Join(top, HiddenFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var list hiddenList
	if err := json.Unmarshal(data, &list); err != nil {
		return nil, fmt.Errorf("%s: %w", HiddenFile, err)
	}
	if list.Version != hiddenVersion {
		return nil, fmt.Errorf("%s has version %d, and this program reads version %d", HiddenFile, list.Version, hiddenVersion)
	}
	return list.Paths, nil
}

func writeHidden(top string, paths []string) error {
	data, err := json.Marshal(hiddenList{hiddenVersion, append([]string{}, paths...)})
	if err != nil {
		return err
	}
	name := filepath.Join(top, HiddenFile)
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return os.WriteFile(name, append(data, '\n'), 0o644)
}
