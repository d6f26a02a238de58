package host

import (
	"path"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/internal/rke2"
)

const defaultDataDir = "/var/lib/rancher/rke2"

// settings is the part of a node's RKE2 configuration that says where its state is.
type settings struct {
	DataDir, SnapshotDir, Datastore string
}

func (s settings) db(name string) string { return path.Join(s.DataDir, "server/db", name) }

// settings reads the files in RKE2's order, in which the last value wins.
func (h *Host) settings() (settings, error) {
	s := settings{DataDir: defaultDataDir}
	files := []string{rke2.ConfigFile}
	dropIns, err := h.list(rke2.ConfigFile + ".d")
	if err != nil {
		return s, err
	}
	for _, entry := range dropIns {
		if kind := strings.ToLower(path.Ext(entry.Name())); !entry.IsDir() && (kind == ".yaml" || kind == ".yml") {
			files = append(files, rke2.ConfigFile+".d/"+entry.Name())
		}
	}
	fields := map[string]*string{"data-dir": &s.DataDir, "etcd-snapshot-dir": &s.SnapshotDir, "datastore-endpoint": &s.Datastore}
	for _, file := range files {
		text, err := h.read(file)
		if err != nil {
			return s, err
		}
		// A node, unlike a map, takes a repeated key as RKE2 does.
		var document yaml.Node
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			return s, failure.Input.Errorf("%s on the node: %w; correct it, since RKE2 cannot read it either", file, err)
		}
		for _, mapping := range document.Content {
			for i := 0; i+1 < len(mapping.Content); i += 2 {
				if field, ok := fields[mapping.Content[i].Value]; ok {
					*field = ""
					if err := mapping.Content[i+1].Decode(field); err != nil {
						return s, failure.Input.Errorf("%s on the node: give %s one value", file, mapping.Content[i].Value)
					}
				}
			}
		}
	}
	if s.DataDir == "" {
		s.DataDir = defaultDataDir
	}
	return s, nil
}
