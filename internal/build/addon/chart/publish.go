package chart

import (
	"encoding/json"

	helm "helm.sh/helm/v4/pkg/chart/v2"
	"sigs.k8s.io/yaml"

	"github.com/bundler/bundler/internal/artifact/oci"
)

const mediaTypeConfig = "application/vnd.cncf.helm.config.v1+json"

// Published is a packaged chart in the forms that repositories and registries offer.
type Published struct {
	Name, Version string
	// Manifest refers to Config and Archive. It is what `helm push` writes, without the timestamp.
	Manifest, Config, Archive oci.Content

	metadata *helm.Metadata
}

// Publish returns the registry form of a packaged chart. The archive's bytes are not changed.
func Publish(packed []byte) (Published, error) {
	c, err := Load(packed)
	if err != nil {
		return Published{}, err
	}
	loaded, err := c.files.load()
	if err != nil {
		return Published{}, err
	}
	config, err := json.Marshal(loaded.Metadata)
	if err != nil {
		return Published{}, err
	}
	p := Published{
		Name: c.name, Version: c.version, metadata: loaded.Metadata,
		Config: oci.NewContent(mediaTypeConfig, config), Archive: oci.NewContent(mediaTypeChart, packed),
	}
	manifest, err := json.Marshal(oci.Manifest{SchemaVersion: 2, MediaType: oci.MediaTypeManifest, Config: p.Config.Descriptor, Layers: []oci.Descriptor{p.Archive.Descriptor}})
	p.Manifest = oci.NewContent(oci.MediaTypeManifest, manifest)
	return p, err
}

// RepositoryIndex returns the index.yaml of charts, each of which is at the URL that address gives.
func RepositoryIndex(charts []Published, address func(Published) string) ([]byte, error) {
	type listed struct {
		*helm.Metadata
		URLs   []string `json:"urls"`
		Digest string   `json:"digest"`
	}
	entries := map[string][]listed{}
	for _, c := range charts {
		entries[c.Name] = append(entries[c.Name], listed{c.metadata, []string{address(c)}, c.Archive.Digest.Hex()})
	}
	return yaml.Marshal(struct {
		APIVersion string              `json:"apiVersion"`
		Entries    map[string][]listed `json:"entries"`
	}{"v1", entries})
}
