package slot

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/etcddb"
	"github.com/bundler/bundler/internal/dev/updatetest"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/sign"
)

func TestUpgradesTakeTheSlotsInTurn(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v1, v2, v3 := p.build("1.34.3"), p.build("1.34.4"), p.build("1.34.4")
	g := p.flash(t, v1)
	if plan := g.upgrade(v2); plan.State != Pending || plan.Unchanged || plan.To.Slot != bootspec.RootB || g.entries() != "bundler-0.efi bundler-1.efi bundler-2+2.efi" {
		t.Fatalf("the plan is %+v, and the entries are %s", plan, g.entries())
	}
	pending := g.state()
	if plan := g.upgrade(v2); plan.State != Pending || !plan.Unchanged || g.state() != pending {
		t.Errorf("a second run did %+v", plan)
	}
	must(t, g.start())
	if g.status().State != Trial || Healthy(t.Context(), g.Host) == nil {
		t.Errorf("a root is healthy before its trial is over: %+v", g.status())
	}
	_, err := g.tryUpgrade(v3.update)
	expect.Error(t, err, failure.Input, "still on trial")
	must(t, g.trial())
	must(t, Healthy(t.Context(), g.Host))
	if status := g.wantSettled(v2); !status.Previous.is(v1.Config.Root) || status.Running.Update != v2.update.Root.Digest {
		t.Errorf("the status is %+v", status)
	}
	if plan := g.upgrade(v2, func(o *Options) { o.Reboot = true }); !plan.Unchanged || plan.Reboot {
		t.Errorf("the running update gave %+v", plan)
	}
	g.upgrade(v3)
	g.boot()
	if status := g.wantSettled(v3); status.Running.Slot != bootspec.RootA || g.entries() != "bundler-0.efi bundler-2.efi bundler-3+3-1000.efi" || g.read(imageFile) != "" || g.warnings != "" {
		t.Errorf("the entries are %s, the warnings %q, and the status is %+v", g.entries(), g.warnings, status)
	}
}

func TestARefusedUpdateChangesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("hashes the whole node around each refusal")
	}
	t.Parallel()
	p := newPublisher(t)
	osVersion := func(n int64) func(*version) { return func(v *version) { v.Config.OSVersion = n } }
	v1, v2 := p.build("1.34.3", osVersion(5)), p.build("1.34.3", osVersion(5))
	next := func(changes ...func(*version)) *update.Update {
		return p.build("1.34.3", append(changes, osVersion(5))...).update
	}
	damaged := p.build("1.34.4", osVersion(5))
	dir := t.TempDir()
	damaged.update = updatetest.Write(t, dir, p.signer, damaged.Part)
	ocitest.FlipByte(t, filepath.Join(dir, "blobs/sha256", ocitest.Must(damaged.update.Platform(t.Context(), rke2.AMD64)).Chunks()[0].Digest.Hex()))
	_, foreignDelta := updatetest.Delta(t, damaged.update, p.build("1.34.4", osVersion(5), func(v *version) { v.Root = damaged.Root }).update)

	g := p.flash(t, v1)
	if _, err := g.tryUpgrade(damaged.update); err == nil || g.status().Copy == "" {
		t.Errorf("a damaged update has cost the copy of the root: %v", err)
	}
	g.upgrade(v2)
	g.boot()
	for _, c := range []struct {
		update *update.Update
		kind   error
		text   string
	}{
		{newPublisher(t).build("1.34.4").update, failure.Verification, bootspec.KeysDir},
		{updatetest.Write(t, t.TempDir(), nil, damaged.Part), failure.Verification, bootspec.KeysDir},
		{next(func(v *version) { v.Config.Arch = rke2.ARM64 }), failure.Input, "is for arm64, not amd64"},
		{next(func(v *version) { v.Root = updatetest.Bytes(99, slotSize) }), failure.Input, "os.rootSize"},
		{next(func(v *version) { v.Image = make([]byte, espSize) }), failure.Input, "has room for"},
		{next(func(v *version) { v.Image = v1.Image }), failure.Verification, "does not boot its root"},
		{next(func(v *version) { v.Config.Settings.RKE2.Role = rke2.Agent }), failure.Input, "cannot change to agent"},
		{p.build("1.34.2", osVersion(6)).update, failure.Input, "has RKE2 v1.34.2+rke2r1, which is older"},
		{p.build("1.34.4", osVersion(4)).update, failure.Input, "has os.version 4, which is older"},
		{v1.update, failure.Input, "already moved on"},
		{p.build("1.36.0", osVersion(5)).update, failure.Input, "skip a minor"},
		{damaged.update, failure.Verification, "the node is unchanged"},
		{foreignDelta, failure.Input, "runs another version"},
	} {
		before := g.state()
		_, err := g.tryUpgrade(c.update)
		expect.Error(t, err, c.kind, c.text)
		if g.state() != before {
			t.Errorf("the node changed, though %v", err)
		}
	}
	before := g.state()
	if plan := g.upgrade(p.build("1.35.0", osVersion(5)), func(o *Options) { o.DryRun = true }); !plan.Snapshot || g.state() != before {
		t.Errorf("a dry run changed the node, or planned %+v", plan)
	}
	g.upgrade(v1, allowOlder)
	g.boot()
	g.wantSettled(v1)
}

func TestAnImageThatTheFirmwareWouldRefuseIsNotInstalled(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	g := p.flash(t, p.build("1.34.3"))
	g.enforceSecureBoot()
	before := g.state()
	_, err := g.tryUpgrade(p.build("1.34.4").update)
	expect.Error(t, err, failure.Verification, "Secure Boot on", "not signed")
	if g.state() != before {
		t.Error("the node changed")
	}
}

func TestADeltaIsJoinedWithTheRunningRoot(t *testing.T) {
	if testing.Short() {
		t.Skip("upgrades and reboots a node several times")
	}
	t.Parallel()
	p := newPublisher(t)
	v1 := p.build("1.34.3", func(v *version) { v.Root = updatetest.Bytes(1, 1900<<10) })
	v2 := p.build("1.34.3", func(v *version) { v.Root = append(bytes.Clone(v1.Root), v.Root...) })
	file, delta := updatetest.Delta(t, v1.update, v2.update)
	if size := ocitest.Must(os.Stat(file)).Size(); size >= int64(len(v1.Root)) {
		t.Fatalf("the delta has %d bytes, and so borrows nothing", size)
	}
	g := p.flash(t, v1)
	ocitest.Must(g.tryUpgrade(delta))
	g.boot()
	g.wantSettled(v2)
}

func TestStagingBringsTheImagesAndNoEntry(t *testing.T) {
	if testing.Short() {
		t.Skip("upgrades and reboots a node several times")
	}
	t.Parallel()
	p := newPublisher(t)
	listed := func(v *version) {
		v.Config.Settings.Cluster = inventory.Inventory{Nodes: []inventory.Node{{Name: "edge", Role: rke2.Server, Bootstrap: true}, {Name: "w1", Role: rke2.Agent}}}
	}
	v1, v2, v3 := p.build("1.34.3"), p.build("1.34.3"), p.build("1.34.3", listed)
	g := p.flash(t, v1)
	_, err := Activate(t.Context(), g.Options)
	expect.Error(t, err, failure.Input, "nothing is staged")
	g.upgrade(v2, stageOnly)
	g.upgrade(v3, stageOnly)
	g.boot()
	if !g.wantSettled(v1).Staged.is(v3.Config.Root) || g.read(v3.archive()) != "images" || g.read(v2.archive()) != "" || !g.upgrade(v3, stageOnly).Unchanged {
		t.Errorf("the status is %+v", g.status())
	}

	g.Peers = []generation.Status{{Summary: generation.Summary{Node: "w1", Digest: v1.Config.Bundle}}}
	_, err = Activate(t.Context(), g.Options)
	expect.Error(t, err, failure.Input, "staged or active on w1")
	g.Peers[0].Staged = &generation.Summary{Node: "w1", Digest: v3.Config.Bundle}

	g.damage(bootspec.RootB, 5000)
	_, err = Activate(t.Context(), g.Options)
	expect.Error(t, err, failure.Verification, "bundler-root-b is damaged", "stage the update again")
	g.upgrade(v3, stageOnly)
	ocitest.Must(Activate(t.Context(), g.Options))
	g.boot()
	g.wantSettled(v3)
	if _, err := os.Readlink(g.dir + v3.archive()); err != nil || len(ocitest.Must(filepath.Glob(g.dir+"/var/lib/bundler/saved/*"))) > 0 {
		t.Errorf("the staged copy was kept: %v", err)
	}
}

func TestANodeSaysWhetherRKE2HasTheNewImages(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v1, v2, v3 := p.build("1.34.3"), p.build("1.34.3"), p.build("1.34.3")
	g := p.flash(t, v1)
	want := func(v *version, supplied bool) {
		t.Helper()
		if status := g.status(); status.Supplied != supplied || (g.read(v.archive()) != "") != supplied {
			t.Errorf("the archive holds %q, and the status is %+v", g.read(v.archive()), status)
		}
	}
	g.before(func(step string) error { return map[bool]error{true: errCut}[strings.Contains(step, v2.archive())] })
	_, err := g.tryUpgrade(v2.update, stageOnly)
	g.before(nil)
	expect.Error(t, err, errCut, "RKE2 lacks the new images")
	want(v2, false)
	if g.upgrade(v2, stageOnly).Unchanged {
		t.Error("adding the images counts as no change")
	}
	want(v2, true)

	g.upgrade(v3)
	want(v3, false)
	g.upgrade(v3, stageOnly)
	want(v3, true)
}

func TestStagingGoesOnPastTheMountOfAKilledRun(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v1, v2 := p.build("1.34.3"), p.build("1.34.3")
	g := p.flash(t, v1)
	g.upgrade(v2)
	g.unpack(v2, mountPoint)
	if g.upgrade(v2, stageOnly); !g.status().Supplied || g.read(mountPoint+bootspec.SettingsFile) != "" {
		t.Errorf("the slot is still mounted, or the status is %+v", g.status())
	}
}

func TestTheRunningRootIsNotWrittenOverAPendingOne(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v1, v2 := p.build("1.34.3"), p.build("1.34.3")
	g := p.flash(t, v1)
	g.upgrade(v2)
	before := g.state()
	for _, edit := range []func(*Options){stageOnly, allowOlder} {
		_, err := g.tryUpgrade(v1.update, edit)
		expect.Error(t, err, failure.Input, "runs that update already", "rollback")
	}
	if g.state() != before {
		t.Errorf("the node changed to %s", g.state())
	}
	ocitest.Must(Rollback(t.Context(), g.Options))
	if !g.upgrade(v1).Unchanged {
		t.Error("after the rollback, the running root counts as a change")
	}
}

// /init takes the first slot that has a root's top block of hashes.
func TestALongerRootLeavesNoTraceBehindAShorterOne(t *testing.T) {
	if testing.Short() {
		t.Skip("upgrades and reboots a node several times")
	}
	t.Parallel()
	p := newPublisher(t)
	long := p.build("1.34.3", func(v *version) { v.Root = updatetest.Bytes(9, 64*bootspec.BlockSize) })
	g := p.flash(t, long)
	for _, v := range []*version{p.build("1.34.3"), p.build("1.34.3"), long} {
		g.upgrade(v, allowOlder)
		g.boot()
		g.wantSettled(v)
	}
}

func TestARootWithNoKeysIsUpgradedWithAKey(t *testing.T) {
	if testing.Short() {
		t.Skip("upgrades and reboots a node several times")
	}
	t.Parallel()
	p := newPublisher(t)
	v1, bad, v3 := p.build("1.34.3"), p.build("1.34.4", unhealthy), p.build("1.34.4")
	g := p.flash(t, v1)
	must(t, os.RemoveAll(g.dir+bootspec.KeysDir))
	_, err := g.tryUpgrade(v3.update)
	expect.Error(t, err, failure.Input, "--key")
	g.Keys = []*sign.PublicKey{p.signer.PublicKey()}

	g.upgrade(bad)
	g.boot()
	g.boot()
	if status := g.status(); g.running != v1 || status.Fallback == nil {
		t.Fatalf("the status is %+v", status)
	}
	g.upgrade(v3)
	g.boot()
	g.wantSettled(v3)
	ocitest.Must(Rollback(t.Context(), g.Options))
	g.boot()
	if g.running != v1 {
		t.Error("the rollback did not take")
	}
}

func TestRecordsOfEveryVersionOpen(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v1, v2 := p.build("1.34.3"), p.build("1.35.1")
	g := p.flash(t, v1)
	g.upgrade(v2)
	g.write(recordFile, string(ocitest.Must(os.ReadFile("../../../testdata/v1/node/slots.json"))))
	g.setEtcd("saved")
	must(t, etcddb.Save(g.dir+etcddb.File, g.dir+"/var/lib/bundler/snapshots/before"))
	g.setEtcd("at the reboot")
	v2.unhealthy = true
	g.boot()
	g.boot()
	if status := g.wantSettled(v1); status.Fallback == nil || status.Fallback.From.OSVersion != 7 || g.etcd() != "at the reboot" || len(g.restored) != 1 {
		t.Errorf("the status is %+v", status)
	}

	for text, kind := range map[string]error{`{"version": 2}`: failure.Input, `{"version": 1}`: failure.Verification, "{": failure.Verification} {
		g.write(recordFile, text)
		g.warnings = ""
		g.boot()
		_, err := g.tryUpgrade(v2.update)
		expect.Error(t, err, kind, recordFile)
		if !strings.Contains(g.warnings, recordFile) || g.read(recordFile) != text {
			t.Errorf("with %s, the boot said %q", text, g.warnings)
		}
	}
}

func FuzzEntry(f *testing.F) {
	image := newPublisher(f).build("1.34.3").Image
	for _, name := range []string{"bundler-1.efi", "BUNDLER-2+1-1.EFI", "bundler-99999999999999999999+2.efi", "other.efi"} {
		f.Add(name, image)
	}
	f.Fuzz(func(t *testing.T, name string, image []byte) {
		if e, ours := uki.ParseEntry(name); ours && (e.Counted != strings.Contains(name, "+") || filepath.Dir(e.Path()) != uki.EntryDir) {
			t.Errorf("%q gives %+v", name, e)
		}
		if root, err := uki.RootOf(image); err == nil && !slices.ContainsFunc(root.KernelArgs(), func(arg string) bool { return bytes.Contains(image, []byte(arg)) }) {
			t.Errorf("the image does not name %+v", root)
		}
	})
}
