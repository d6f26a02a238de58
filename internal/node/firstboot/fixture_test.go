package firstboot

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/dev/baketest"
	"github.com/bundler/bundler/internal/dev/faultfs"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/store"
)

const (
	espFile  = "/dev/vda1"
	macS1    = baketest.MAC
	manifest = baketest.Manifest
	macOther = "52:54:00:00:00:ff"

	networkdFile = "/run/systemd/network/10-bundler-node.network"
	keyFile      = "/run/NetworkManager/system-connections/bundler-node.nmconnection"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// guest is a baked root in a folder, with an ESP in a file.
type guest struct {
	Options
	t        *testing.T
	dir      string
	warnings string
	slept    time.Duration
	// supplies, unless it is nil, goes on the ESP whenever that is written.
	supplies diskfile.Supplies
	// onESP has more files for it.
	onESP map[string][]byte
	// later runs once the guest has waited a while.
	later func()
}

func flash(t *testing.T, d *baketest.Draft, personal bootspec.Personal, macs ...string) *guest {
	g := &guest{t: t, dir: t.TempDir()}
	g.Options = Options{Host: ocitest.Must(host.Open(g.dir)), AtBoot: true, Now: time.Unix(9e8, 0), Stepf: func(string, ...any) {}}
	g.Host.Syscalls = faultfs.Unsynced()
	g.Warnf = func(format string, args ...any) { g.warnings += fmt.Sprintf(format+"\n", args...) }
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
	files := map[string][]byte{bootspec.PersonalFile: data}
	maps.Copy(files, g.onESP)
	if g.supplies != nil {
		files[bootspec.SuppliesFile] = g.supplies
	}
	must(g.t, fat.Write(esp, fat.Volume{Size: 34 << 20, SectorSize: 512, Label: "ESP", Files: files}))
}

func (g *guest) unpack(d *baketest.Draft, dir string) {
	must(g.t, d.Root.Walk(func(name string, n *fstree.Node) error {
		switch {
		case !rootdir.Within(name, dir):
			return nil
		case n.IsDir():
			return os.MkdirAll(g.dir+name, n.Mode.Perm())
		case n.IsSymlink():
			return os.Symlink(n.Link, g.dir+name)
		}
		return os.WriteFile(g.dir+name, ocitest.Must(d.Root.ReadFile(name)), n.Mode.Perm())
	}))
}

// reroot stands for a boot from another root, with the same /etc and /var.
func (g *guest) reroot(d *baketest.Draft) {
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
		return string(ocitest.Must(readPersonal(g.Host.Chroot(), name)))
	}
	data, _ := rootdir.OpenChroot(g.dir).ReadFile(name)
	return string(data)
}

func (g *guest) want(name string, parts ...string) {
	g.t.Helper()
	baketest.WantText(g.t, name, g.read(name), parts...)
}

func (g *guest) wantNone(names ...string) {
	g.t.Helper()
	for _, name := range names {
		if _, err := os.Lstat(g.dir + name); err == nil {
			g.t.Errorf("%s is there", name)
		}
	}
}

func (g *guest) try(ctx context.Context) (plan generation.Plan, err error) {
	if g.AtBoot {
		for _, name := range []string{bootspec.ReadyFile, networkdFile, keyFile} {
			must(g.t, os.RemoveAll(g.dir+name))
		}
	}
	g.warnings = ""
	synctest.Test(g.t, func(*testing.T) {
		if g.later != nil {
			defer time.AfterFunc(5*time.Second-time.Millisecond, g.later).Stop()
		}
		began := time.Now()
		plan, err = FirstBoot(ctx, g.Options)
		g.slept = time.Since(began)
	})
	return plan, err
}

func (g *guest) boot() generation.Plan {
	g.t.Helper()
	plan, err := g.try(g.t.Context())
	must(g.t, err)
	g.want(bootspec.ReadyFile, "sha256:")
	return plan
}

// tree has a line for each path outside skip, with its mode and content.
func (g *guest) tree(skip ...string) (lines []string) {
	must(g.t, filepath.Walk(g.dir, func(file string, info fs.FileInfo, err error) error {
		name := strings.TrimPrefix(file, g.dir)
		if err != nil || name == "" || rootdir.Within(name, skip...) {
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
