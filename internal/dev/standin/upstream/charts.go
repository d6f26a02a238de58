package upstream

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"

	"go.yaml.in/yaml/v2"
)

type chartEntry struct {
	Name    string   `yaml:"name"`
	Version string   `yaml:"version"`
	URLs    []string `yaml:"urls"`
	Digest  string   `yaml:"digest"`
}

// PackChart returns the archive of a chart, whose files are named from its Chart.yaml.
func PackChart(files map[string]string) ([]byte, error) {
	var members []member
	for _, name := range slices.Sorted(maps.Keys(files)) {
		members = append(members, regular("chart/"+name, 0o644, []byte(files[name])))
	}
	var archive bytes.Buffer
	err := gzipped(tarOf(members...))(&archive)
	return archive.Bytes(), err
}

// Chart publishes a chart as repo/charts/NAME-VERSION.tgz, and lists it in
// repo's index.yaml in place of the same version.
func (s Site) Chart(repo string, files map[string]string) error {
	var entry chartEntry
	if err := yaml.Unmarshal([]byte(files["Chart.yaml"]), &entry); err != nil {
		return err
	}
	archive, err := PackChart(files)
	if err != nil {
		return err
	}
	entry.URLs = []string{"charts/" + entry.Name + "-" + entry.Version + ".tgz"}
	if entry.Digest, err = s.publish(repo+"/"+entry.URLs[0], literal(archive)); err != nil {
		return err
	}
	index := struct {
		APIVersion string                  `yaml:"apiVersion"`
		Entries    map[string][]chartEntry `yaml:"entries"`
	}{"v1", map[string][]chartEntry{}}
	text, err := os.ReadFile(s.Path(repo + "/index.yaml"))
	if err == nil {
		err = yaml.Unmarshal(text, &index)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	others := slices.DeleteFunc(index.Entries[entry.Name], func(e chartEntry) bool { return e.Version == entry.Version })
	index.Entries[entry.Name] = append(others, entry)
	if text, err = yaml.Marshal(index); err != nil {
		return err
	}
	return s.File(repo+"/index.yaml", text)
}
