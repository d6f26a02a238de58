// Package baketest makes a small baked root, for the tests of bake and firstboot.
package baketest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"net/netip"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/build/osimage/bake"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// What a Draft holds.
const (
	Binary      = rke2.Prefix + "/bin/rke2"
	RoleConf    = "/usr/local/lib/bundler/role.conf"
	Manifest    = layout.ManifestsDir + "/app.yaml"
	VendorUnits = "/usr/lib/systemd/system"
	// MAC is that of the server s1.
	MAC = "52:54:00:00:00:0a"
	// Wanted is the text of a unit that can be enabled.
	Wanted = "[Install]\nWantedBy=multi-user.target\n"
)

// Draft is a base and a bundle with one entry of each kind.
type Draft struct {
	bake.Input
	bundle.Config
	t     testing.TB
	Root  *fstree.Node
	Blobs *store.Store
}

// New returns a draft whose bundle has that version of RKE2.
func New(t testing.TB, version string) *Draft {
	d := &Draft{t: t, Root: fstree.Dir(0o755), Blobs: ocitest.Must(store.Open(t.TempDir()))}
	t.Cleanup(func() { must(t, d.Blobs.Close()) })
	d.addBase()

	d.Digest, d.NodeProgram = store.BlobOf([]byte(version)).Digest, []byte("program")
	d.Name, d.Arch, d.CNI = "edge", rke2.AMD64, &bundle.CNI{Root: "/opt/cni", Version: version}
	d.RKE2 = bundle.RKE2{Version: ocitest.Must(rke2.ParseVersion(version + "+rke2r1")), Install: rke2.Tarball, Role: rke2.Server}
	d.Cluster = inventory.Inventory{Server: "192.0.2.10", Nodes: []inventory.Node{
		{Name: "s1", Role: rke2.Server, Bootstrap: true, MAC: MAC, Address: netip.MustParsePrefix("192.0.2.10/24")},
		{Name: "w1", Role: rke2.Agent, Address: netip.MustParsePrefix("192.0.2.20/24"), Gateway: netip.MustParseAddr("192.0.2.1")},
	}}
	cni := layout.CNI{Root: "/opt/cni", Mode: 0o755}
	d.Add("", cni.Version(version, []layout.Entry{layout.NewFile("bridge", 0o755, d.Blob("bridge "+version))})...)
	d.Add("", cni.Activate(version)...)
	d.Add("", append(layout.ImageFolders(), layout.ImageCache(), layout.ImageArchive("core.tar.zst", d.Blob("images "+version)))...)
	layer := d.Blob("layer")
	d.Entries = append(d.Entries, bundle.NewTar(layout.ImagesDir+"/addons.tar", 0o644, []bundle.TarMember{{Name: "layer", Size: layer.Size, Digest: layer.Digest}}))
	d.Member(Binary, "rke2 "+version)
	d.File(rke2.Server, Manifest, "app "+version)
	for _, role := range []rke2.Role{rke2.Server, rke2.Agent} {
		d.File(role, RoleConf, string(hostunits.RoleFile(role).Content))
	}
	return d
}

func (d *Draft) addBase() {
	d.BaseFiles("/usr/bin/sh", "", "/usr/lib/systemd/systemd-networkd-wait-online", "", VendorUnits+"/systemd-networkd.service", Wanted+"Alias=dbus-network1.service\n",
		"/etc/passwd", "root:x:0:0::/root:/bin/sh\nsync:x:4:65534::/:/bin/sync", "/etc/group", "root:x:0:\nadm:x:4:sync\n")
	d.BaseLink("/bin", "usr/bin")
	d.BaseLink("/lib", "usr/lib")
}

// BaseFiles adds files to the base. It takes paths and their content in turn.
func (d *Draft) BaseFiles(pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		must(d.t, d.Root.Put(pairs[i], fstree.File(0o644, []byte(pairs[i+1]))))
	}
}

// BaseLink adds a symbolic link to the base.
func (d *Draft) BaseLink(name, target string) { must(d.t, d.Root.Put(name, fstree.Symlink(target))) }

// Blob stores content for the bundle.
func (d *Draft) Blob(content string) store.Blob {
	return ocitest.Must(d.Blobs.Put(strings.NewReader(content)))
}

// Add adds entries to the bundle, for one role or for all.
func (d *Draft) Add(role rke2.Role, entries ...layout.Entry) {
	for _, entry := range entries {
		d.Entries = append(d.Entries, bundle.Entry{Entry: entry, Role: role})
	}
}

// File adds a file to the bundle.
func (d *Draft) File(role rke2.Role, name, content string) {
	d.Add(role, layout.NewFile(name, 0o644, d.Blob(content)))
}

// Member adds a program that comes in a gzipped tar.
func (d *Draft) Member(name, content string) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zip)
	must(d.t, archive.WriteHeader(&tar.Header{Name: "member", Size: int64(len(content))}))
	ocitest.Must(archive.Write([]byte(content)))
	must(d.t, archive.Close())
	must(d.t, zip.Close())
	d.Entries = append(d.Entries, bundle.Entry{Entry: layout.NewFile(name, 0o755, store.BlobOf([]byte(content))), Archive: d.Blob(packed.String()).Digest, Member: "member"})
}

// Try bakes the root.
func (d *Draft) Try() error {
	spool := ocitest.Must(fstree.NewSpool(d.t.TempDir()))
	d.t.Cleanup(func() { must(d.t, spool.Close()) })
	d.Platform = ocitest.Must(bundle.Part{Config: d.Config}.Open(d.Blobs))
	return bake.Bake(d.t.Context(), d.Root, d.Input, spool)
}

// Bake is Try, and fails the test on an error.
func (d *Draft) Bake() *Draft {
	d.t.Helper()
	must(d.t, d.Try())
	return d
}

// Read returns a file of the root, or "".
func (d *Draft) Read(name string) string {
	data, _ := d.Root.ReadFile(name)
	return string(data)
}

// WantText checks that got holds each of parts.
func WantText(t testing.TB, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, got)
		}
	}
}

// Want checks that a file of the root holds each of parts.
func (d *Draft) Want(name string, parts ...string) {
	d.t.Helper()
	WantText(d.t, name, d.Read(name), parts...)
}

// Pooled returns the file of the content directory that holds content, or nil.
func (d *Draft) Pooled(content string) *fstree.Node {
	return d.Root.Lstat(bootspec.ContentDir + "/" + store.BlobOf([]byte(content)).Digest.Hex())
}

// Fresh returns a draft with the same bundle and a new base.
func (d *Draft) Fresh(t testing.TB) *Draft {
	fresh := &Draft{t: t, Root: fstree.Dir(0o755), Input: d.Input, Config: d.Config, Blobs: d.Blobs}
	fresh.addBase()
	return fresh
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
