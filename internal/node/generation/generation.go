package generation

import (
	"bytes"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/secrets"
	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// generation is one bundle as installed on one node. With the pool, it is enough to switch to without the bundle.
type generation struct {
	Number int       `json:"number"`
	Made   time.Time `json:"made"`
	// Snapshot is etcd as it was before the upgrade to this minor version.
	Snapshot *Snapshot `json:"snapshot,omitempty"`
	// Addons is nil if the first release made the generation. A server then rebuilds it from the manifests, and sets
	// Unattributed, since it cannot tell which images belong to which add-on.
	Addons       map[string]addon `json:"addons"`
	Unattributed bool             `json:"unattributed,omitempty"`
	// Servers lists the URLs at which a server may find its cluster. It is nil if the first release made the generation.
	Servers []string `json:"servers"`
	// OnlyEtcd means that the inventory lists other servers, and that none of them runs etcd.
	OnlyEtcd bool `json:"onlyEtcd,omitempty"`
	// Accepted lists the traits that --reconfigure has let this generation change.
	Accepted []Trait `json:"accepted,omitempty"`
	// SiteFile is the whole of the file that Site describes. SiteInherited means that the node had it already.
	SiteFile      json.RawMessage `json:"siteFile,omitempty"`
	SiteInherited bool            `json:"siteInherited,omitempty"`
	// Originals are in the pool and nowhere else: the bundle's own content of each file that was tailored, and its
	// config. A new site file is laid over them, and a delta borrows from them.
	Originals []file `json:"originals,omitempty"`
	content
}

// content is the part of a generation that decides whether two are the same.
type content struct {
	Digest    store.Digest  `json:"digest"`
	Name      string        `json:"name"`
	Site      *site.Summary `json:"site,omitempty"`
	Arch      rke2.Arch     `json:"arch"`
	RKE2      rke2.Version  `json:"rke2"`
	Install   rke2.Install  `json:"install"`
	Node      string        `json:"node,omitempty"`
	Role      rke2.Role     `json:"role"`
	Bootstrap bool          `json:"bootstrap,omitempty"`
	Joins     bool          `json:"joins,omitempty"`
	// Peers are the inventory's other nodes.
	Peers []string `json:"peers,omitempty"`
	// Keys lists the keys of config.yaml. Settings holds the few values that the rules compare.
	Keys     []string          `json:"keys"`
	Settings map[string]string `json:"settings"`
	CNI      *bundle.CNI       `json:"cniPlugins,omitempty"`
	RPM      *bundle.RPM       `json:"rpm,omitempty"`
	Files    []file            `json:"files"`
	// Secrets has the bundle's declarations, for both roles.
	Secrets []secretspec.Secret `json:"secrets,omitempty"`
}

// Snapshot is a copy of etcd's data. Series is the minor version of RKE2 that wrote the data.
type Snapshot struct {
	Series string `json:"series"`
	Path   string `json:"path"`
}

// file is an entry of a generation.
type file struct {
	layout.Entry
	// Recipe identifies an archive that the node assembles from layers. Digest is empty until it has done so.
	Recipe store.Digest `json:"recipe,omitempty"`
	// StandsFor is set for an image archive that the node packed from a patch. It is the bundle's archive of those images.
	StandsFor store.Blob `json:"standsFor,omitzero"`
}

// newGeneration also returns the files that are generated for this node, such as config.yaml, by path.
func newGeneration(digest store.Digest, p *bundle.Platform, id inventory.Identity, hasToken bool) (*generation, map[string][]byte, error) {
	config := id.Config(p.RKE2.Config[id.Role], hasToken)
	g := &generation{Addons: addonsOf(p), Servers: []string{}, content: content{
		Digest: digest, Name: p.Name, Arch: p.Arch, RKE2: p.RKE2.Version, Install: p.RKE2.Install,
		Node: id.Name, Role: id.Role, Bootstrap: id.Bootstrap, Joins: id.Joins(),
		Keys: slices.Sorted(maps.Keys(config)), Settings: map[string]string{}, CNI: p.CNI, RPM: p.RPM, Secrets: p.Secrets,
	}}
	for _, key := range []string{cniKey, podCIDRKey, serviceCIDRKey, ingressKey} {
		g.Settings[key] = strings.Join(p.RKE2.Config[rke2.Server][key].Fields(), ",")
	}
	g.Settings[tokenFileKey] = config[tokenFileKey].Text()
	if id.Role == rke2.Server {
		g.Servers = append(g.Servers, id.JoinURLs(p.RKE2.Config[id.Role])...)
		g.OnlyEtcd = p.Cluster.OnlyEtcd(id.Name, p.RKE2.Config[id.Role])
	}
	for _, node := range p.Cluster.Nodes {
		if node.Name != id.Name {
			g.Peers = append(g.Peers, node.Name)
		}
	}

	own := append(hostunits.NodeFiles(id, g.Install), hostunits.ConfigFile(config))
	var tree layout.Tree
	generated, recipes := map[string][]byte{}, map[string]bool{}
	for _, f := range own {
		generated[f.Path] = f.Content
		if err := tree.Add("the node's own files", f.Entry); err != nil {
			return nil, nil, err
		}
	}
	for _, entry := range p.Entries {
		if _, replaced := generated[entry.Path]; replaced || !entry.For(id.Role) {
			continue
		}
		if reserved(entry.Path) {
			return nil, nil, failure.Input.Errorf("the bundle holds %s, where the node keeps its own state; take it out of the profile's files", entry.Path)
		}
		recipes[entry.Path] = len(entry.Tar) > 0
		if err := tree.Add("the bundle", entry.Claim()); err != nil {
			return nil, nil, failure.Input.Mark(err)
		}
	}
	for _, entry := range tree.Entries() {
		f := file{Entry: entry}
		if recipes[f.Path] {
			f.Recipe, f.Digest = f.Digest, ""
		}
		g.Files = append(g.Files, f)
	}
	return g, generated, nil
}

func reserved(name string) bool {
	return name == rke2.TokenFile || name == host.JoinDropIn || path.Base(name) == rootdir.TempName ||
		rootdir.Within(name, stateDir, poolDir, imagePoolDir, savedDir, editsDir, secrets.Dir)
}

// sameJSON compares values as the state holds them, where nil and empty are alike.
func sameJSON[T any](a, b T) bool {
	first, err1 := json.Marshal(a)
	second, err2 := json.Marshal(b)
	return err1 == nil && err2 == nil && bytes.Equal(first, second)
}

func (g *generation) is(other *generation) bool {
	return g != nil && other != nil && g.Number == other.Number
}

// find relies on Files being sorted by path, as a layout.Tree is.
func (g *generation) find(name string) (file, bool) {
	if g == nil {
		return file{}, false
	}
	i, found := slices.BinarySearchFunc(g.Files, name, func(f file, name string) int { return strings.Compare(f.Path, name) })
	if !found {
		return file{}, false
	}
	return g.Files[i], true
}

func (g *generation) has(name string) bool {
	_, found := g.find(name)
	return found
}

func (g *generation) sets(key string) bool { return slices.Contains(g.Keys, key) }

// readsToken is false if the profile names a token file of its own.
func (g *generation) readsToken() bool { return g.Settings[tokenFileKey] == rke2.TokenFile }

func (g *generation) summary() *Summary {
	if g == nil {
		return nil
	}
	s := &Summary{Generation: g.Number, Digest: g.Digest, Name: g.Name, RKE2: g.RKE2, Node: g.Node, Role: g.Role}
	if g.Site != nil {
		s.Site, s.SiteRevision, s.SiteDigest = g.Site.Name, g.Site.Revision, g.Site.Digest
	}
	if g.Snapshot != nil {
		s.Snapshot = g.Snapshot.Path
	}
	return s
}

// isImageCache matches the file in which RKE2 records its imports. bundler creates it, but RKE2 owns its content.
func isImageCache(name string) bool { return name == layout.ImageCache().Path }

// inImages reports whether name is an image archive or one of the directories that hold them.
func inImages(name string) bool {
	return rootdir.Beneath(name, layout.ImagesDir) && !isImageCache(name) || name == layout.ImagesDir || name == path.Dir(layout.ImagesDir)
}

// linked reports whether the file can be a hard link to the pool: nothing edits it, and it has the same mode and owner.
func (f file) linked() bool {
	return (inImages(f.Path) || rootdir.Beneath(f.Path, bundle.RepoDir) && path.Ext(f.Path) == ".rpm") &&
		f.Size > 0 && f.Mode == poolMode && f.Owner == "" && f.Group == ""
}
