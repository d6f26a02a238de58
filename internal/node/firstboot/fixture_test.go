package firstboot

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

const (
	binary   = rke2.Prefix + "/bin/rke2"
	roleConf = "/usr/local/lib/bundler/role.conf"
	manifest = layout.ManifestsDir + "/app.yaml"
	espFile  = "/dev/vda1"
	macS1    = "52:54:00:00:00:0a"
	macOther = "52:54:00:00:00:ff"
	wanted   = "[Install]\nWantedBy=multi-user.target\n"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// draft is a base and a bundle with one entry of each kind.
type draft struct {
	Input
	bundle.Config
	t     testing.TB
	root  *fstree.Node
	blobs *store.Store
}

func newDraft(t testing.TB, version string) *draft {
	d := &draft{t: t, root: fstree.Dir(0o755), blobs: ocitest.Must(store.Open(t.TempDir()))}
	t.Cleanup(func() { must(t, d.blobs.Close()) })
	d.addBase()

	d.Digest, d.NodeProgram = store.BlobOf([]byte(version)).Digest, []byte("program")
	d.Name, d.Arch, d.CNI = "edge", rke2.AMD64, &bundle.CNI{Root: "/opt/cni", Version: version}
	d.RKE2 = bundle.RKE2{Version: ocitest.Must(rke2.ParseVersion(version + "+rke2r1")), Install: rke2.Tarball, Role: rke2.Server}
	d.Cluster = inventory.Inventory{Server: "192.0.2.10", Nodes: []inventory.Node{
		{Name: "s1", Role: rke2.Server, Bootstrap: true, MAC: macS1, Address: netip.MustParsePrefix("192.0.2.10/24")},
		{Name: "w1", Role: rke2.Agent, Address: netip.MustParsePrefix("192.0.2.20/24"), Gateway: netip.MustParseAddr("192.0.2.1")},
	}}
	cni := layout.CNI{Root: "/opt/cni", Mode: 0o755}
	d.add("", cni.Version(version, []layout.Entry{layout.NewFile("bridge", 0o755, d.blob("bridge "+version))})...)
	d.add("", cni.Activate(version)...)
	d.add("", append(layout.ImageFolders(), layout.ImageCache(), layout.ImageArchive("core.tar.zst", d.blob("images "+version)))...)
	layer := d.blob("layer")
	d.Entries = append(d.Entries, bundle.NewTar(layout.ImagesDir+"/addons.tar", 0o644, []bundle.TarMember{{Name: "layer", Size: layer.Size, Digest: layer.Digest}}))
	d.member(binary, "rke2 "+version)
	d.file(rke2.Server, manifest, "app "+version)
	for _, role := range []rke2.Role{rke2.Server, rke2.Agent} {
		d.file(role, roleConf, string(hostunits.RoleFile(role).Content))
	}
	return d
}

func (d *draft) addBase() {
	d.base("/usr/bin/sh", "", "/usr/lib/systemd/systemd-networkd-wait-online", "", vendorUnits+"/systemd-networkd.service", wanted+"Alias=dbus-network1.service\n",
		passwdFile, "root:x:0:0::/root:/bin/sh\nsync:x:4:65534::/:/bin/sync", groupFile, "root:x:0:\nadm:x:4:sync\n")
	d.link("/bin", "usr/bin")
	d.link("/lib", "usr/lib")
}

// base takes paths and their content in turn.
func (d *draft) base(pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		must(d.t, d.root.Put(pairs[i], fstree.File(0o644, []byte(pairs[i+1]))))
	}
}

func (d *draft) link(name, target string) { must(d.t, d.root.Put(name, fstree.Symlink(target))) }

func (d *draft) blob(content string) store.Blob {
	return ocitest.Must(d.blobs.Put(strings.NewReader(content)))
}

func (d *draft) add(role rke2.Role, entries ...layout.Entry) {
	for _, entry := range entries {
		d.Entries = append(d.Entries, bundle.Entry{Entry: entry, Role: role})
	}
}

func (d *draft) file(role rke2.Role, name, content string) {
	d.add(role, layout.NewFile(name, 0o644, d.blob(content)))
}

// member adds a program that comes in a gzipped tar.
func (d *draft) member(name, content string) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zip)
	must(d.t, archive.WriteHeader(&tar.Header{Name: "member", Size: int64(len(content))}))
	ocitest.Must(archive.Write([]byte(content)))
	must(d.t, archive.Close())
	must(d.t, zip.Close())
	d.Entries = append(d.Entries, bundle.Entry{Entry: layout.NewFile(name, 0o755, store.BlobOf([]byte(content))), Archive: d.blob(packed.String()).Digest, Member: "member"})
}

func (d *draft) try() error {
	spool := ocitest.Must(fstree.NewSpool(d.t.TempDir()))
	d.t.Cleanup(func() { must(d.t, spool.Close()) })
	d.Platform = ocitest.Must(bundle.Part{Config: d.Config}.Open(d.blobs))
	return Bake(d.t.Context(), d.root, d.Input, spool)
}

func (d *draft) bake() *draft {
	d.t.Helper()
	must(d.t, d.try())
	return d
}

func (d *draft) read(name string) string {
	data, _ := d.root.ReadFile(name)
	return string(data)
}

func wantText(t testing.TB, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, got)
		}
	}
}

func (d *draft) want(name string, parts ...string) {
	d.t.Helper()
	wantText(d.t, name, d.read(name), parts...)
}

// guest is a baked root in a folder, with an ESP in a file.
type guest struct {
	Options
	t        testing.TB
	dir      string
	warnings string
	slept    time.Duration
	// later runs once the guest has waited a while.
	later func()
}

func (d *draft) flash(t testing.TB, personal bootspec.Personal, macs ...string) *guest {
	g := &guest{t: t, dir: t.TempDir()}
	g.Options = Options{Host: ocitest.Must(host.Open(g.dir)), AtBoot: true, Now: time.Unix(1e9, 0), Stepf: func(string, ...any) {}, unsynced: true}
	g.Warnf = func(format string, args ...any) { g.warnings += fmt.Sprintf(format+"\n", args...) }
	g.sleep = func(pause time.Duration) {
		if g.slept += pause; g.slept == 5*time.Second && g.later != nil {
			g.later()
		}
	}
	g.unpack(d, "/")
	g.write("/etc/machine-id", store.BlobOf([]byte(g.dir)).Digest.Hex()[:32]+"\n")
	g.write(bootspec.BootedFile, `{"version":1,"devices":{"bundler-esp":"`+espFile+`"}}`)
	g.write(espFile, "")
	for i, mac := range macs {
		g.plug(fmt.Sprint("eth", i), mac)
	}
	g.personalise(ocitest.Must(personal.Encode()))
	return g
}

func (g *guest) personalise(data []byte) {
	esp := ocitest.Must(os.Create(g.dir + espFile))
	defer esp.Close()
	must(g.t, esp.Truncate(34<<20))
	must(g.t, fat.Write(esp, fat.Volume{Size: 34 << 20, SectorSize: 512, Label: "ESP", Files: map[string][]byte{bootspec.PersonalFile: data}}))
}

func (g *guest) unpack(d *draft, dir string) {
	must(g.t, d.root.Walk(func(name string, n *fstree.Node) error {
		switch {
		case !within(name, dir):
			return nil
		case n.IsDir():
			return os.MkdirAll(g.dir+name, n.Mode.Perm())
		case n.IsSymlink():
			return os.Symlink(n.Link, g.dir+name)
		}
		return os.WriteFile(g.dir+name, ocitest.Must(d.root.ReadFile(name)), n.Mode.Perm())
	}))
}

// reroot stands for a boot from another root, with the same /etc and /var.
func (g *guest) reroot(d *draft) {
	must(g.t, os.RemoveAll(g.dir+"/usr"))
	g.unpack(d, "/usr")
}

func (g *guest) plug(name, mac string) {
	g.write(netClass+name+"/address", mac+"\n")
	g.write(netClass+name+"/device", "")
}

func (g *guest) write(name, content string) {
	must(g.t, os.MkdirAll(filepath.Dir(g.dir+name), 0o755))
	must(g.t, os.WriteFile(g.dir+name, []byte(content), 0o644))
}

func (g *guest) read(name string) string {
	if name == espFile {
		return string(ocitest.Must(readPersonal(g.dir + name)))
	}
	data, _ := rootdir.OpenChroot(g.dir).ReadFile(name)
	return string(data)
}

func (g *guest) want(name string, parts ...string) {
	g.t.Helper()
	wantText(g.t, name, g.read(name), parts...)
}

func (g *guest) wantNone(names ...string) {
	g.t.Helper()
	for _, name := range names {
		if _, err := os.Lstat(g.dir + name); err == nil {
			g.t.Errorf("%s is there", name)
		}
	}
}

func (g *guest) try(ctx context.Context) (generation.Plan, error) {
	if g.AtBoot {
		for _, name := range []string{readyFile, networkdFile, keyFile} {
			must(g.t, os.RemoveAll(g.dir+name))
		}
	}
	g.warnings, g.slept = "", 0
	return FirstBoot(ctx, g.Options)
}

func (g *guest) boot() generation.Plan {
	g.t.Helper()
	plan, err := g.try(g.t.Context())
	must(g.t, err)
	g.want(readyFile, "sha256:")
	return plan
}

// tree has a line for each path outside skip, with its mode and content.
func (g *guest) tree(skip ...string) (lines []string) {
	must(g.t, filepath.Walk(g.dir, func(file string, info fs.FileInfo, err error) error {
		name := strings.TrimPrefix(file, g.dir)
		if err != nil || name == "" || within(name, skip...) {
			return err
		}
		content, _ := os.Readlink(file)
		if info.Mode().IsRegular() {
			content = store.BlobOf([]byte(g.read(name))).Digest.Short()
		}
		lines = append(lines, fmt.Sprint(name, " ", info.Mode(), " ", content))
		return nil
	}))
	return lines
}
