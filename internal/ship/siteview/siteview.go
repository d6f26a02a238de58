// Package siteview describes a site file for people and scripts, without any secret that its profile waived.
package siteview

import (
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/build/secret"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/netplan"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Hidden takes the place of a secret.
const Hidden = "(hidden)"

// Report describes a site file. Its JSON keys are a contract with scripts.
type Report struct {
	Kind     string       `json:"kind"`
	Name     string       `json:"name"`
	Profile  string       `json:"profile"`
	Revision int          `json:"revision"`
	Digest   store.Digest `json:"digest"`
	Server   string       `json:"server,omitempty"`
	Role     rke2.Role    `json:"role,omitempty"`
	Nodes    []Node       `json:"nodes"`
	// In Labels, Config and Values, null removes what the profile sets.
	Labels     map[string]*string        `json:"labels"`
	Config     map[string]any            `json:"config"`
	Values     map[string]map[string]any `json:"values"`
	Images     []Image                   `json:"images"`
	Files      []File                    `json:"files"`
	Signatures []Signature               `json:"signatures"`
	// Network is that of a machine which Nodes does not list.
	Network netplan.Network `json:"network,omitempty"`
}

// Node is a node of the inventory, with its own settings as config.yaml has them.
type Node struct {
	inventory.Node
	Config map[string]any `json:"config,omitempty"`
}

// Image is an image that the bundle must hold for the site.
type Image struct {
	Ref    string `json:"ref"`
	Source string `json:"source"` // an add-on, or rke2 for its own charts
}

// File is a file that takes the place of the bundle's.
type File struct {
	Path string    `json:"path"`
	Role rke2.Role `json:"role,omitempty"`
	Size int       `json:"size"`
}

// Signature is the signer that a signature claims. It has not been verified.
type Signature struct {
	KeyID string `json:"keyID,omitempty"`
}

// Describe does not check who signed the file.
func Describe(f *site.File) Report {
	r := Report{
		Kind: "site", Name: f.Name, Profile: f.Profile, Revision: f.Revision, Digest: f.Digest, Server: f.Cluster.Server, Role: f.Role,
		Nodes: []Node{}, Labels: map[string]*string{}, Config: shownConfig(f.Config), Values: map[string]map[string]any{},
		Images: Images(&f.Site), Files: []File{}, Signatures: []Signature{}, Network: f.Cluster.Network,
	}
	for _, node := range f.Cluster.Nodes {
		r.Nodes = append(r.Nodes, Node{node, shownConfig(node.Config)})
	}
	for key, label := range f.Cluster.Labels {
		r.Labels[key] = &label
	}
	for _, key := range f.UnsetLabels {
		r.Labels[key] = nil
	}
	for _, key := range f.UnsetConfig {
		r.Config[key] = nil
	}
	for _, name := range slices.Sorted(maps.Keys(f.Addons)) {
		if values := decode(f.Addons[name].Values); values != nil {
			walk(values, nil, func(parent map[string]any, keys []string) {
				if last := keys[len(keys)-1]; secret.InValue(keys, parent[last]) {
					parent[last] = Hidden
				}
			})
			r.Values[name] = values
		}
	}
	for _, file := range f.Files {
		r.Files = append(r.Files, File{file.Path, file.Role, len(file.Text)})
	}
	for _, id := range f.ClaimedKeyIDs() {
		r.Signatures = append(r.Signatures, Signature{id})
	}
	return r
}

// Images lists the images that a bundle must hold for the site, once for each source.
func Images(s *site.Site) []Image {
	images := []Image{}
	for _, image := range s.Images {
		images = append(images, Image{image.Ref, "rke2"})
	}
	for _, name := range slices.Sorted(maps.Keys(s.Addons)) {
		for _, image := range s.Addons[name].Images {
			images = append(images, Image{image.Ref, name})
		}
	}
	return images
}

func shownConfig(config rke2.Config) map[string]any {
	shown := map[string]any{}
	for key, value := range config {
		switch {
		case secret.InSetting(key, value.Items):
			shown[key] = Hidden
		case value.List:
			shown[key] = value.Items
		default:
			shown[key] = value.Text()
		}
	}
	return shown
}
