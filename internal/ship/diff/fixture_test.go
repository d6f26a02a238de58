package diff_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/ship/diff"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// month is a bundle that is put together by hand, so that no change to a build moves the golden files.
type month struct {
	later bool
	blobs *store.Store
}

func pick[T any](m month, before, after T) T {
	if m.later {
		return after
	}
	return before
}

func (m month) blob(words ...any) store.Blob {
	return ocitest.Must(m.blobs.Put(strings.NewReader(strings.Repeat(fmt.Sprintln(words...), 1000))))
}

func (m month) input(address string, words ...any) lock.Input {
	return lock.NewInput("https://example.com/"+address, m.blob(address, words))
}

func (m month) image(ref, index, layer string, arches []rke2.Arch) lock.UsedImage {
	image := lock.Image{Ref: ref, Digest: m.blob("index", index).Digest, Manifests: map[rke2.Arch]store.Digest{}, Blobs: map[rke2.Arch][]store.Blob{}}
	for _, arch := range arches {
		image.Manifests[arch] = m.blob("manifest", layer, arch).Digest
		image.Blobs[arch] = []store.Blob{m.blob("index", index), m.blob("manifest", layer, arch), m.blob(layer, arch)}
	}
	return lock.UsedImage{Image: image, For: []string{"web"}}
}

func (m month) chart(name, version string) lock.Addon {
	input, body := m.input(name+"-"+version+".tgz"), m.blob("base64", name, version)
	return lock.Addon{Name: name, Delivered: &body, Chart: &lock.Chart{
		Name: name, Version: version, Repo: "https://example.com", ChartFile: lock.ChartFile{URL: input.URL, Size: input.Size, Digest: input.Digest},
	}}
}

func (m month) lock(arches []rke2.Arch) *lock.Lock {
	version := ocitest.Must(rke2.ParseVersion(pick(m, "v1.34.3+rke2r1", "v1.34.4+rke2r1")))
	l := &lock.Lock{
		RKE2: lock.RKE2{Version: version}, Platforms: map[rke2.Arch]lock.Platform{},
		Addons: []lock.Addon{m.chart("db", "1.0.0"), m.chart(pick(m, "gone", "new"), "0.1.0"), m.chart("web", pick(m, "1.10.0", "1.9.0"))},
		Images: []lock.UsedImage{
			m.image("reg.test/attested:v1", pick(m, "plain", "attested"), "attested", arches),
			m.image("reg.test/moved:v1", pick(m, "moved", "moved again"), pick(m, "moved", "moved again"), arches),
			m.image(pick(m, "reg.test/old/name:v1", "reg.test/new/name:v1"), "renamed", "renamed", arches),
			m.image("reg.test/same:v1", "same", "same", arches),
			m.image(pick(m, "reg.test/web:1.10", "reg.test/web:1.9"), pick(m, "1.10", "1.9"), pick(m, "1.10", "1.9"), arches),
		},
	}
	if m.later {
		l.Images = append(l.Images, m.image("reg.test/x86:v1", "x86", "x86", arches[:1]))
	}
	for _, arch := range arches {
		pkg := func(name, version string) lock.Package {
			return lock.Package{Name: name, Version: version, Arch: arch.RPM(), Repo: "baseos", Input: m.input(name + "-" + version + "." + arch.RPM() + ".rpm")}
		}
		cni, tool := pick(m, "1.7.1", "1.8.0"), m.input("tool-"+string(arch), m.later)
		l.Platforms[arch] = lock.Platform{
			Checksums: m.input("sums"),
			ImageArchives: []lock.ImageArchive{{
				Sets: []rke2.ImageSet{rke2.Core}, Input: m.input(version.String() + "/rke2-images-core.linux-" + string(arch) + ".tar.zst"),
				Images: []string{"docker.io/rancher/mirrored-pause:3.6", version.RuntimeImage()},
			}},
			RPM: &lock.RPM{Request: m.blob("request").Digest, Delivered: []store.Blob{m.blob("repodata")}, Packages: []lock.Package{
				pkg("bash", "5.1-1"), pkg(pick(m, "iptables", "nftables"), "1.0-1"), pkg("policy", pick(m, "3:2.0-1", "2:9.0-1")), pkg("rke2-server", version.RPM()+"-0"),
			}},
			CNIPlugins: []lock.CNIPlugins{{Version: cni, Input: m.input("cni-plugins-linux-" + string(arch) + "-v" + cni + ".tgz")}},
			Files:      []lock.Input{tool},
			Delivered:  []lock.Delivery{{From: tool.Digest, Blob: tool.Blob()}},
		}
	}
	return l
}

func (m month) config(l *lock.Lock, arch rke2.Arch) bundle.Config {
	pinned := l.Platforms[arch]
	plugins := pinned.CNIPlugins[0]
	c := bundle.Config{
		Name: "edge", Arch: arch, RKE2: bundle.RKE2{Version: l.RKE2.Version, Role: pick(m, rke2.Server, rke2.Agent)},
		CNI: &bundle.CNI{Root: "/opt/cni", Version: plugins.Version}, RPM: &bundle.RPM{OS: rke2.EL9},
		Cluster: inventory.Inventory{Server: pick(m, "", "rke2.example.com"), Nodes: []inventory.Node{
			{Name: "s1", Role: rke2.Server, Bootstrap: true},
			{Name: "n2", Role: pick(m, rke2.Server, rke2.Agent), Address: netip.MustParsePrefix(pick(m, "192.0.2.2/24", "192.0.2.3/24"))},
			{Name: pick(m, "w1", "w2"), Role: rke2.Agent, Labels: map[string]string{"b": "2", "a": "1"}},
		}},
	}
	add := func(role rke2.Role, entries ...layout.Entry) {
		for _, entry := range entries {
			c.Entries = append(c.Entries, bundle.Entry{Entry: entry, Role: role})
		}
	}
	owned := layout.NewFile("/etc/owned", pick[layout.Mode](m, 0o644, 0o600), m.blob("owned"))
	owned.Owner = pick(m, "", "etcd")
	add("", owned, layout.NewFile("/usr/local/bin/tool", 0o755, pinned.Files[0].Blob()), layout.ImageArchive(pinned.Core().Name(), pinned.Core().Blob()))
	add(pick(m, "", rke2.Server), layout.NewFile("/etc/motd", 0o644, m.blob("motd")))
	add(rke2.Server, layout.NewFile(rke2.ConfigFile, 0o600, m.blob("setting", m.later)))
	add(rke2.Agent, layout.NewFile(rke2.ConfigFile, 0o600, m.blob("setting")))
	for _, addon := range l.Addons {
		add(rke2.Server, layout.NewFile(layout.ManifestsDir+"/"+addon.Name+".yaml", 0o600, *addon.Delivered))
	}
	for _, pkg := range pinned.RPM.Packages {
		path := bundle.RepoDir + "/" + pkg.Input.Name()
		c.RPM.Packages = append(c.RPM.Packages, bundle.Package{Name: pkg.Name, Path: path})
		add("", layout.NewFile(path, 0o644, pkg.Blob()))
	}
	add("", layout.NewFile(bundle.RepoDir+"/repodata/repomd.xml", 0o644, pinned.RPM.Delivered[0]))
	cni := layout.CNI{Root: "/opt/cni", Mode: 0o755}
	add("", slices.Concat(cni.Activate(plugins.Version), cni.Version(plugins.Version, nil))...)
	for _, name := range []string{"bridge", "loopback"} {
		c.Entries = append(c.Entries, bundle.Entry{Entry: layout.NewFile("/opt/cni/"+plugins.Version+"/"+name, 0o755, m.blob(name)), Archive: plugins.Digest, Member: name})
	}
	var members []bundle.TarMember
	for _, image := range l.Images {
		for _, blob := range image.Blobs[arch] {
			members = append(members, bundle.TarMember{Name: blob.Digest.Hex(), Size: blob.Size, Digest: blob.Digest})
		}
	}
	c.Entries = append(c.Entries, bundle.NewTar(fmt.Sprintf("%s/bundler-images.linux-%s.%s.tar", layout.ImagesDir, arch, bundle.Recipe(members).Short()), 0o644, members))
	return c
}

// sides returns a month's bundle and its lock. edit, if any, changes each config.
func sides(t *testing.T, later bool, edit func(*bundle.Config), arches ...rke2.Arch) (asBundle, asLock diff.Side) {
	m := month{later, ocitest.Must(store.Open(t.TempDir()))}
	defer m.blobs.Close()
	locked := m.lock(arches)
	var parts []bundle.Part
	for _, arch := range arches {
		part := bundle.Part{Config: m.config(locked, arch), Lock: ocitest.Must(locked.Encode()), SBOM: []byte("{}")}
		if edit != nil {
			edit(&part.Config)
		}
		parts = append(parts, part)
	}
	built, name := ocitest.Must(buildtest.Pack(t, m.blobs, parts, ocitest.NewSigner(t))), pick(m, "may", "june")
	return ocitest.Must(diff.OfBundle(t.Context(), name, built.Bundle)), ocitest.Must(diff.OfLock(name+".lock", locked))
}
