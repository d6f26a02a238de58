package reset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/baketest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/faultfs"
	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/etcddb"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/node/firstboot"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/login"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

const orderFile = bootspec.DataDir + "/" + bootspec.ResetOrder

// node is a baked root in a directory, with its partitions in files.
type node struct {
	Options
	t *testing.T
}

func (n node) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n node) write(name, text string) {
	n.must(os.MkdirAll(filepath.Dir(n.Host.Root+name), 0o755))
	n.must(os.WriteFile(n.Host.Root+name, []byte(text), 0o644))
}

func flash(t *testing.T, d *baketest.Draft, name string, flashed *site.File) node {
	n := node{Options{Host: ocitest.Must(host.Open(t.TempDir())), Confirm: func(Plan) error { return nil }, Warnf: t.Errorf}, t}
	n.Host.Syscalls = faultfs.Unsynced()
	n.Host.Run = func(context.Context, host.Command) ([]byte, error) { return nil, errors.New("nothing answers") }
	n.must(d.Root.Walk(func(name string, file *fstree.Node) error {
		switch {
		case file.IsDir():
			return os.MkdirAll(n.Host.Root+name, 0o755)
		case file.IsSymlink():
			return os.Symlink(file.Link, n.Host.Root+name)
		}
		return os.WriteFile(n.Host.Root+name, []byte(d.Read(name)), file.Mode.Perm())
	}))
	booted := bootspec.Booted{
		Version: bootspec.Version, Slot: bootspec.RootA, Root: bootspec.Root{Blocks: 2, Hash: store.BlobOf(nil).Digest},
		Devices: map[bootspec.Partition]string{bootspec.ESP: "/dev/esp", bootspec.RootB: "/dev/b"},
	}
	image := ocitest.Must(uki.Build(uki.Parts{Stub: fakeos.PE(rke2.AMD64), Kernel: []byte("kernel"), Initrd: []byte("initrd"), Version: "6.1", Root: booted.Root}))
	files := uki.ESP(rke2.AMD64, []byte("loader"), image, 1)
	files[bootspec.PersonalFile] = ocitest.Must(bootspec.Personal{Node: name, Token: "secret"}.Encode())
	files[bootspec.SuppliesFile] = ocitest.Must(diskfile.NewSupplies(flashed, nil))
	n.write(bootspec.BootedFile, string(ocitest.Must(json.Marshal(booted))))
	n.write("/dev/b", "")
	esp := ocitest.Must(os.Create(n.Host.Root + "/dev/esp"))
	n.must(errors.Join(esp.Truncate(40<<20), fat.Write(esp, fat.Volume{Size: 40 << 20, SectorSize: 512, Label: "ESP", Files: files}), esp.Close()))
	n.write("/sys/class/net/eth0/address", baketest.MAC)
	n.write("/sys/class/net/eth0/device", "")
	return n
}

func (n node) boot(o firstboot.Options) node {
	n.t.Helper()
	o.Host, o.AtBoot, o.Stepf, o.Warnf = n.Host, true, n.t.Logf, n.t.Logf
	_, err := firstboot.FirstBoot(n.t.Context(), o)
	n.must(err)
	return n
}

func (n node) reset() (plan Plan, kept bootspec.Reset) {
	n.t.Helper()
	plan, err := Run(n.t.Context(), n.Options)
	n.must(err)
	n.must(json.Unmarshal([]byte(n.Host.Chroot().Text(orderFile)), &kept))
	return plan, kept
}

func TestNoOrderIsWrittenUnlessTheAnswerIsYesAndSomebodyCanStillLogIn(t *testing.T) {
	t.Parallel()
	n := flash(t, baketest.New(t, "1.34.3").Bake(), "w1", nil).boot(firstboot.Options{})
	n.write(bootspec.NeedsPasswordFile, "")
	_, err := Run(t.Context(), n.Options)
	expect.Error(t, err, failure.Input, "nobody could log in", "--password-file")

	n.must(login.Set(n.Host.Chroot(), "$6$a$b"))
	declined, dry, errNo := n.Options, n.Options, errors.New("no")
	declined.Confirm, dry.DryRun = func(Plan) error { return errNo }, true
	_, err = Run(t.Context(), declined)
	expect.Error(t, err, errNo)
	if plan := ocitest.Must(Run(t.Context(), dry)); plan.Reboot || !plan.Password || n.Host.Has(orderFile) {
		t.Fatalf("got %+v, and an order: %t", plan, n.Host.Has(orderFile))
	}

	plan, kept := n.reset()
	if want := (bootspec.Reset{Version: 1, Password: "$6$a$b"}); !reflect.DeepEqual(kept, want) || !plan.Reboot || ocitest.Must(n.Host.Chroot().Stat(orderFile)).Mode() != 0o600 {
		t.Errorf("got %+v and %+v", plan, kept)
	}
}

func TestAServerIsHeldUnlessItsClusterIsKnownToEndWithIt(t *testing.T) {
	t.Parallel()
	d := baketest.New(t, "1.34.3").Bake()
	members := func(count int) func(node) {
		return func(n node) {
			n.must(etcddb.Write(n.Host.Root+etcddb.File, etcddb.State{Members: count, Version: "3.5.0"}))
		}
	}
	for name, c := range map[string]struct {
		setUp func(node)
		held  bool
	}{
		"RKE2 has never run":    {func(node) {}, false},
		"the only member":       {members(1), false},
		"one of three":          {members(3), true},
		"nobody can tell":       {func(n node) { n.write(etcddb.File, "damaged") }, true},
		"its data is lost":      {func(n node) { n.write("/etc/bundler/etcd-seen", "etcd") }, true},
		"it is about to join":   {func(n node) { n.must(n.Host.JoinAt("https://192.0.2.11:9345")) }, true},
		"it was reset and held": {func(n node) { n.write("/etc/bundler/left-cluster", "yes") }, true},
	} {
		n := flash(t, d, "s1", nil).boot(firstboot.Options{})
		c.setUp(n)
		if plan, kept := n.reset(); plan.Held != c.held || kept.Cluster != c.held {
			t.Errorf("%s: got %+v", name, kept)
		}
	}
}

func TestThePresentSiteFileStaysOnlyIfTheFlashedOneWouldNotDo(t *testing.T) {
	t.Parallel()
	d, signer := baketest.New(t, "1.34.3"), ocitest.NewSigner(t)
	flashtest.WithSites(&d.Config)
	d.UpdateKeys = [][]byte{signer.PublicKey().PEM()}
	d.Bake()
	present := flashtest.Site(t, signer, "berlin", 2)
	for name, c := range map[string]struct {
		flashed  *site.File
		revision int
	}{
		"accepted":                {flashtest.Site(t, signer, "berlin", 1), 1},
		"signed by a retired key": {flashtest.Site(t, ocitest.NewSigner(t), "berlin", 1), 2},
		"a spare":                 {nil, 2},
	} {
		plan, kept := flash(t, d, "w1", c.flashed).boot(firstboot.Options{Site: present, Secrets: flashtest.Secrets()}).reset()
		if plan.Site.Revision != c.revision || (kept.Site != "") != (c.revision == 2) || strings.Contains(fmt.Sprint(kept), "-content") {
			t.Errorf("%s: got %+v and %+v", name, plan.Site, kept)
		}
	}
}

func TestANodeThatWasRenamedKeepsTheNameThatHasItsAddress(t *testing.T) {
	t.Parallel()
	n := flash(t, baketest.New(t, "1.34.3").Bake(), "retired", nil).boot(firstboot.Options{Node: "w1"})
	plan, kept := n.reset()
	if !plan.KeepsName || kept.Node != "w1" {
		t.Fatalf("got %+v and %+v", plan, kept)
	}
	fresh := flash(t, baketest.New(t, "1.34.3").Bake(), "retired", nil)
	fresh.write(bootspec.DataDir+"/"+bootspec.ResetDone, n.Host.Chroot().Text(orderFile))
	if name := fresh.boot(firstboot.Options{}).Host.Hostname(); name != "w1" {
		t.Errorf("the node came back as %s", name)
	}
}
