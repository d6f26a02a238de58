package slot

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Offsets in a slot: a block that /init reads, one that only RKE2 might, and the top of the hash tree.
const early, late, top = 0, 9 * bootspec.BlockSize, 16 * bootspec.BlockSize

// upgraded returns a node that has passed the trial of its second root, which is in slot B.
func upgraded(t *testing.T, to string, changes ...func(*version)) (g *guest, old, next *version) {
	p := newPublisher(t)
	old, next = p.build("1.34.3", changes...), p.build(to, changes...)
	g = p.flash(t, old)
	g.upgrade(next)
	g.boot()
	return g, old, next
}

func asAgent(v *version) { v.Config.Settings.RKE2.Role = rke2.Agent }

// unattended boots the node, and again whenever it reboots to go back to its good root. It returns first boot's error.
func (g *guest) unattended() error {
	g.t.Helper()
	for range maxReturns + 1 {
		g.warnings = ""
		held := g.start()
		must(g.t, g.trial())
		if !strings.Contains(g.warnings, "rebooting into that") {
			return held
		}
		expect.Error(g.t, held, failure.Input, "wait for it to reboot")
	}
	g.t.Fatalf("the node reboots for ever, with the entries %s", g.entries())
	return nil
}

// flicker cuts the power in so many boots, just after the boot loader has counted each.
func (g *guest) flicker(boots int) {
	for range boots {
		g.count()
	}
}

// spoilImage changes the kernel image whose name starts so, at the first place that has text.
func (g *guest) spoilImage(prefix, text string) {
	names := strings.Fields(g.entries())
	name := uki.EntryDir + "/" + names[slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, prefix) })]
	esp := g.esp()
	image := bytes.Replace(ocitest.Must(esp.ReadFile(name)), []byte(text), bytes.Repeat([]byte("0"), len(text)), 1)
	must(g.t, errors.Join(esp.Remove(name), esp.Create(name, image)))
}

// asFirstRelease makes the previous root one whose program counts no boots, and has the running one take note.
func (g *guest) asFirstRelease() {
	must(g.t, withMachine(g.t.Context(), g.Options, func(m *machine) error {
		delete(m.Images, m.Previous.Hash)
		return m.save()
	}))
	g.boot()
}

func (g *guest) wantSlots(a, b *version) {
	g.t.Helper()
	for name, v := range map[bootspec.Partition]*version{bootspec.RootA: a, bootspec.RootB: b} {
		if err := verity.Check(g.t.Context(), g.open(name), v.Config.Root); err != nil {
			g.t.Errorf("%s: %v", name, err)
		}
	}
}

func (g *guest) wantDamage(partition bootspec.Partition, repaired bool) {
	g.t.Helper()
	status := g.status()
	if d := status.Damage; len(d) != 1 || d[0].Partition != partition || d[0].Repaired != repaired || d[0].Remedy == "" || (status.Unrepaired() == nil) != repaired {
		g.t.Errorf("the damage is %+v", d)
	}
	if note := g.read(consoleNote); strings.Contains(note, string(partition)) == repaired {
		g.t.Errorf("the console says %q", note)
	}
}

func (g *guest) wantFallback(from *version, cause Cause, reason string) *Fallback {
	g.t.Helper()
	f := g.status().Fallback
	if f == nil || !f.From.is(from.Config.Root) || f.Cause != cause || !strings.Contains(f.Reason, reason) || f.Remedy == "" {
		g.t.Fatalf("the fallback is %+v, and should be %s with %q", f, cause, reason)
	}
	return f
}

func TestANewDiskRepairsEitherSlotFromTheOther(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v1 := p.build("1.34.3")
	g := p.flash(t, v1)
	if status := g.wantSettled(v1); status.Copy != bootspec.RootB || status.Damage != nil || status.Previous != nil || g.warnings != "" {
		t.Errorf("the status is %+v, after %q", status, g.warnings)
	}
	for _, slot := range []bootspec.Partition{bootspec.RootA, bootspec.RootB} {
		for _, offset := range []int64{early, late, top} {
			g.damage(slot, offset)
			g.boot()
			g.wantSlots(v1, v1)
			status := g.wantSettled(v1)
			if last := status.Damage[len(status.Damage)-1]; last.Partition != slot || !last.Repaired || !strings.Contains(g.warnings, string(slot)+" is repaired") {
				t.Errorf("after damage at %d of %s, the status is %+v", offset, slot, status)
			}
			g.warnings = ""
		}
	}
}

func TestAnUpgradeTakesWhicheverCopyIsNotRunning(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v1, v2 := p.build("1.34.3"), p.build("1.34.4")
	g := p.flash(t, v1)
	g.damage(bootspec.RootA, early)
	g.boot()
	if plan := g.upgrade(v2); plan.From.Slot != bootspec.RootB || plan.To.Slot != bootspec.RootA || g.status().Copy != "" {
		t.Errorf("the plan is %+v", plan)
	}
	g.boot()
	g.wantSlots(v2, v1)
	ocitest.Must(Rollback(t.Context(), g.Options))
	g.boot()
	g.wantSettled(v1)
	g.wantSlots(v1, v1)
}

func TestAGoodRootThatRotsFallsBackAndTakesItsUpdateAgain(t *testing.T) {
	if testing.Short() {
		t.Skip("sets up and upgrades many nodes")
	}
	t.Parallel()
	for name, offset := range map[string]int64{"early": early, "late": late, "top": top} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, old, next := upgraded(t, "1.34.4")
			g.damage(bootspec.RootB, offset)
			if offset == late {
				// The boot may get as far as this before it reads the block, and must not count as finished.
				g.boot()
				g.wantDamage(bootspec.RootB, false)
			}
			must(t, g.unattended())
			g.wantSettled(old)
			g.wantFallback(next, Damaged, "bundler-root-b is damaged")
			g.wantSlots(old, old)
			if err := g.status().Unrepaired(); err != nil {
				t.Error(err)
			}
			g.upgrade(next)
			g.boot()
			if status := g.wantSettled(next); status.Fallback != nil {
				t.Errorf("the status is %+v", status)
			}
		})
	}
}

func TestAnOutageNeverCostsAGoodRoot(t *testing.T) {
	t.Parallel()
	g, _, next := upgraded(t, "1.34.4")
	next.unhealthy, g.outage = true, func() bool { return true }
	for range uki.GoodTries + 1 {
		must(t, g.start())
		if g.status().State != Good {
			t.Fatal("a counted boot is taken for a trial")
		}
		must(t, g.trial())
	}
	g.wantSettled(next)
}

func TestABootFinishesAtAShutdownAndWithoutItsRecord(t *testing.T) {
	t.Parallel()
	g, _, next := upgraded(t, "1.34.4")
	must(t, g.start())
	ctx, stop := context.WithCancel(t.Context())
	stop()
	must(t, Try(ctx, g.Options))
	g.wantSettled(next)

	before, record := g.entries(), g.read(recordFile)
	g.write(recordFile, "{")
	if g.boot(); g.entries() != before {
		t.Errorf("the entries are %s", g.entries())
	}

	t.Log("a check that is cut short clears no damage")
	g.write(recordFile, record)
	g.damage(bootspec.RootB, late)
	g.boot()
	must(t, Try(ctx, g.Options))
	g.wantDamage(bootspec.RootB, false)
}

func TestPowerCutsDoNotDowngradeASoundNode(t *testing.T) {
	t.Parallel()
	g, old, next := upgraded(t, "1.35.1")
	for range maxReturns + 1 {
		g.flicker(uki.GoodTries + 2)
		must(t, g.unattended())
		if status := g.wantSettled(next); status.Fallback != nil || !status.Previous.is(old.Config.Root) {
			t.Fatalf("the status is %+v", status)
		}
	}

	g.flicker(uki.GoodTries)
	expect.Error(t, g.start(), failure.Input, "wait for it to reboot")
	_, err := Rollback(t.Context(), g.Options)
	expect.Error(t, err, failure.Input, "wait for it to reboot")
	if !g.status().Pending.is(next.Config.Root) {
		t.Errorf("the status is %+v", g.status())
	}
}

func TestASoundRootBootsWhenItsFallbackIsTheDamagedOne(t *testing.T) {
	t.Parallel()
	g, _, next := upgraded(t, "1.34.4")
	g.damage(bootspec.RootA, early)
	g.flicker(uki.GoodTries)
	must(t, g.unattended())
	if status := g.wantSettled(next); status.Previous != nil {
		t.Errorf("a damaged root is on offer: %+v", status)
	}
	g.wantDamage(bootspec.RootA, true)
	g.wantSlots(next, next)
}

func TestASoundRootThatCannotBootIsLeftInTheEnd(t *testing.T) {
	t.Parallel()
	g, old, next := upgraded(t, "1.34.4")
	next.hangs = true
	must(t, g.unattended())
	g.wantSettled(old)
	g.wantFallback(next, Unbootable, "none of its last 12 boots")

	t.Log("a server that cannot run RKE2 on the other root tries again at its next boot")
	g, old, next = upgraded(t, "1.35.1")
	next.hangs = true
	if err := g.unattended(); g.running != old || err == nil || !strings.Contains(err.Error(), "RKE2 is not started") {
		t.Fatalf("got %v", err)
	}
	next.hangs = false
	g.boot()
	g.wantSettled(next)
}

func TestADamagedKernelImageIsReplacedFromTheSpare(t *testing.T) {
	if testing.Short() {
		t.Skip("upgrades and reboots a node several times")
	}
	t.Parallel()
	p := newPublisher(t)
	v1, v2 := p.build("1.34.3"), p.build("1.34.4")
	g := p.flash(t, v1)
	for _, v := range []*version{v1, v2} {
		g.upgrade(v)
		g.boot()
		// The boot loader skips the first, starts the second in vain, and the third names another root.
		for _, text := range []string{"MZ", "kernel", v.Config.Root.Hash.Hex()} {
			names := strings.Fields(g.entries())
			g.spoilImage(names[len(names)-1], text)
			must(t, g.unattended())
			g.wantDamage(bootspec.ESP, true)
			if status := g.wantSettled(v); status.Fallback != nil || (status.Previous == nil) != (v == v1) {
				t.Errorf("the status is %+v", status)
			}
		}
		g.spoilImage("bundler-0", "kernel")
		g.boot()
		if spare := ocitest.Must(g.esp().ReadFile(uki.EntryPath(uki.SpareSequence, 0))); !bytes.Equal(spare, v.Image) {
			t.Error("the spare stays damaged")
		}
	}
	g.spoilImage("bundler-0", "kernel")
	g.spoilImage(slices.Max(strings.Fields(g.entries())), "kernel")
	must(t, g.unattended())
	g.wantSettled(v1)
	g.wantFallback(v2, Damaged, "kernel image")
}

func TestWithNoOtherRootADamagedOneRunsAndItsUpdateRepairsIt(t *testing.T) {
	t.Parallel()
	g, _, next := upgraded(t, "1.34.4")
	g.upgrade(g.build("1.34.5"), stageOnly)
	g.damage(bootspec.RootB, late)
	for range uki.GoodTries + 1 {
		g.boot()
	}
	if g.running != next || g.status().Staged == nil || !strings.Contains(g.read(bootspec.BootedFile), `"found":"damaged"`) {
		t.Fatalf("the node has booted %s", g.read(bootspec.BootedFile))
	}
	g.spoilImage("bundler-0", "kernel")
	g.spoilImage("bundler-2", "kernel")
	before := g.state()
	if plan := g.upgrade(next, func(o *Options) { o.DryRun = true }); !plan.Repaired || g.state() != before {
		t.Errorf("a dry run changed the node, or planned %+v", plan)
	}
	g.wantDamage(bootspec.RootB, false)
	if plan := g.upgrade(next); !plan.Repaired || plan.Unchanged || g.status().Unrepaired() != nil || g.read(consoleNote) != "" {
		t.Errorf("the plan is %+v, and the status %+v", plan, g.status())
	}
	if plan := g.upgrade(next); plan.Repaired || !plan.Unchanged {
		t.Errorf("a second run did %+v", plan)
	}
	g.warnings = ""
	if g.boot(); g.wantSettled(next).Staged == nil || g.warnings != "" {
		t.Errorf("the next boot said %q", g.warnings)
	}
}

// heldBack returns a server whose root of the next minor version has rotted, and which runs the old one without RKE2.
func heldBack(t *testing.T) (g *guest, old, next *version) {
	g, old, next = upgraded(t, "1.35.1")
	g.setEtcd("months of work")
	g.damage(bootspec.RootB, late)
	g.boot()
	g.boot()
	if g.running != next {
		t.Fatal("a root that can still run RKE2 has given way to one that cannot")
	}
	g.damage(bootspec.RootB, early)
	for range 2 {
		if err := g.unattended(); g.running != old || err == nil || !strings.Contains(err.Error(), "RKE2 is not started") {
			t.Fatalf("got %v", err)
		}
	}
	// With its etcd down, the old root can take no snapshot.
	old.unhealthy = true
	return g, old, next
}

func TestAServerRunsNoOlderMinorOnItsDataUnlessItIsTold(t *testing.T) {
	if testing.Short() {
		t.Skip("sets up and upgrades many nodes")
	}
	t.Parallel()
	g, _, next := heldBack(t)
	broken := g.build("1.35.2", unhealthy)
	g.upgrade(broken)
	g.boot()
	if err := g.unattended(); err == nil || !g.wantFallback(broken, Failed, "not Ready").HeldFor.is(next.Config.Root) {
		t.Fatalf("a failed trial has released RKE2: %v", err)
	}
	next.unhealthy = true
	g.upgrade(next)
	g.boot()
	if status := g.wantSettled(next); g.etcd() != "months of work" || status.Running.Snapshot.Series != "1.34" {
		t.Errorf("etcd has %q, and the snapshot is %+v", g.etcd(), status.Running.Snapshot)
	}

	g, old, _ := heldBack(t)
	_, err := Rollback(t.Context(), g.Options)
	expect.Error(t, err, failure.Input, "--restore-etcd")
	restoreEtcd(&g.Options)
	if plan := ocitest.Must(Rollback(t.Context(), g.Options)); plan.State != Pending || plan.Restore == "" {
		t.Errorf("the plan is %+v", plan)
	}
	g.boot()
	if g.wantSettled(old); g.etcd() != "state" {
		t.Errorf("etcd has %q", g.etcd())
	}
}

func TestAnAgentFallsBackToAnOlderMinor(t *testing.T) {
	t.Parallel()
	g, old, _ := upgraded(t, "1.35.1", asAgent)
	g.damage(bootspec.RootB, early)
	must(t, g.unattended())
	g.wantSettled(old)
}

func TestARootOfTheFirstReleaseIsNeverCountedAndIsTheLastResort(t *testing.T) {
	t.Parallel()
	g, old, next := upgraded(t, "1.34.4")
	g.asFirstRelease()
	g.flicker(patientTries - 1)
	g.boot()
	if g.wantSettled(next); g.entries() != "bundler-0.efi bundler-1.efi bundler-2+10-1000.efi" {
		t.Errorf("the entries are %s", g.entries())
	}
	g.damage(bootspec.RootB, early)
	if boots := []bool{g.load(), g.load(), g.load()}; slices.Index(boots, true) != 2 || g.running != old || !strings.Contains(g.entries(), "bundler-1.efi") {
		t.Errorf("after damage, the entries are %s", g.entries())
	}

	t.Log("its program would start an older RKE2 on a server's data")
	g, _, next = upgraded(t, "1.35.1")
	g.asFirstRelease()
	g.damage(bootspec.RootB, late)
	g.flicker(2 * patientTries)
	g.boot()
	g.boot()
	g.wantSettled(next)
	g.wantDamage(bootspec.RootB, false)
}

func TestARootThatIsChosenInTheBootMenuStays(t *testing.T) {
	t.Parallel()
	g, old, next := upgraded(t, "1.34.4")
	const armed, aside = uki.EntryDir + "/bundler-2+3-1000.efi", "/bundler/aside.efi"
	must(t, g.esp().Rename(armed, aside))
	g.load()
	must(t, g.esp().Rename(aside, armed))
	g.unpack(old, "")
	must(t, errors.Join(Arrive(t.Context(), g.Options), g.trial()))
	if status := g.status(); status.Pending != nil || status.Fallback != nil || !status.Previous.is(next.Config.Root) {
		t.Errorf("the status is %+v", status)
	}
}

// Each repair is cut before each of its changes in turn, and must then run to its end with nobody's help.
func TestPowerLossAtAnyStepOfARepair(t *testing.T) {
	if testing.Short() {
		t.Skip("replays a whole run for each of its steps")
	}
	t.Parallel()
	p := newPublisher(t)
	v1, v2 := p.build("1.34.3"), p.build("1.34.4")
	for name, c := range map[string]struct {
		upgrade bool
		spoil   func(*guest)
		end, a  *version
	}{
		"an unused slot": {false, func(g *guest) {
			must(g.t, errors.Join(os.Truncate(g.dir+"/dev/b", 0), os.Truncate(g.dir+"/dev/b", slotSize)))
		}, v1, v1},
		"the running slot": {false, func(g *guest) { g.damage(bootspec.RootA, late) }, v1, v1},
		"the only image":   {false, func(g *guest) { g.spoilImage("bundler-1", "kernel") }, v1, v1},
		"the new image":    {true, func(g *guest) { g.spoilImage("bundler-2", "kernel") }, v2, v1},
		"the new root":     {true, func(g *guest) { g.damage(bootspec.RootB, early) }, v1, v1},
		"the old root":     {true, func(g *guest) { g.damage(bootspec.RootA, late) }, v2, v2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for steps, cut := 0, true; cut; steps++ {
				g := p.flash(t, v1)
				if c.upgrade {
					g.upgrade(v2)
					g.boot()
				}
				c.spoil(g)
				left := steps
				g.before(func(string) error {
					left--
					return map[bool]error{true: errCut}[left < 0]
				})
				// What these return after the cut does not matter, since the machine is off.
				_, _ = g.start(), g.trial()
				g.before(nil)
				if cut = left < 0; !cut && steps < 5 {
					t.Fatalf("the repair has only %d steps", steps)
				}
				must(t, g.unattended())
				g.wantSlots(c.a, c.end)
				if status := g.wantSettled(c.end); status.Unrepaired() != nil || !strings.HasPrefix(g.entries(), "bundler-0.efi ") || t.Failed() {
					t.Fatalf("after a cut at step %d, the entries are %s, and the status is %+v", steps, g.entries(), status)
				}
			}
		})
	}
}

func TestNoBootFallsBackToARootThatSecureBootRejects(t *testing.T) {
	t.Parallel()
	g, old, next := upgraded(t, "1.34.4")
	f := &firmware{guest: g}
	f.allowOnly(next.Image)
	g.boot()
	g.flicker(uki.GoodTries)
	g.damage(bootspec.RootB, late)
	if g.boot(); g.running != next {
		t.Fatalf("the node has left the only root that can start, with the entries %s", g.entries())
	}

	f.allowOnly(old.Image, next.Image)
	g.boot()
	must(t, g.unattended())
	g.wantFallback(next, Damaged, "bundler-root-b is damaged")
}

func TestARepairOnAFullESPAlwaysLeavesASoundKernelImage(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v1 := p.build("1.34.3")
	g := p.flash(t, v1)
	g.spoilImage("bundler-1", "kernel")
	must(t, g.esp().Create("/bundler/filler", make([]byte, g.esp().Free())))
	must(t, g.start())
	g.before(func(step string) error {
		esp := ocitest.Must(fat.Survey(g.open(bootspec.ESP), espSize))
		if !slices.ContainsFunc(ocitest.Must(uki.List(esp)), func(e uki.Installed) bool { return bytes.Equal(ocitest.Must(esp.ReadFile(e.File)), v1.Image) }) {
			t.Errorf("a power cut before %s would leave nothing to boot", step)
		}
		return nil
	})
	must(t, g.trial())
	g.wantDamage(bootspec.ESP, true)
}

func TestAKernelImageThatIsUnreadableForAWhileIsKept(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v1 := p.build("1.34.3")
	g := p.flash(t, v1)
	must(t, g.esp().Remove(uki.EntryPath(uki.SpareSequence, 0)))
	g.damage(bootspec.RootB, late)
	before := g.entries()
	at := ocitest.Must(fat.Open(g.open(bootspec.ESP), uki.EntryDir+"/"+before)).Extents[0].Offset
	g.damage(bootspec.ESP, at)
	if must(t, g.trial()); g.entries() != before {
		t.Fatalf("the entries are %q", g.entries())
	}
	g.wantDamage(bootspec.ESP, false)

	ocitest.Must(g.open(bootspec.ESP).WriteAt(v1.Image[:512], at))
	must(t, g.trial())
	if err := g.status().Unrepaired(); err != nil {
		t.Error(err)
	}
}
