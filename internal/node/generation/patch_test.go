package generation

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/bundlepatch"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/ship/delta"
	"github.com/bundler/bundler/internal/ship/patcher"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

func wantSmall(t *testing.T, path string) {
	t.Helper()
	// Each of the six programs has 96 KiB.
	if size := ocitest.Must(os.Stat(path)).Size(); size > 90<<10 {
		t.Errorf("the patch has %d bytes", size)
	}
}

func TestPatchesFollowEachOtherAcrossARollbackAndADelta(t *testing.T) {
	s, m := newSeries(t), newMachine(t)
	last := s.month(0)
	m.apply(last)
	for month := 1; month <= 3; month++ {
		next := s.month(month)
		small, path := patchOf(t, last, next)
		wantSmall(t, path)
		if plan := m.apply(small); !plan.Restart || m.core().StandsFor.Digest == "" {
			t.Fatalf("month %d: %+v, with the archive %+v", month, plan, m.core())
		}
		m.wantRuns(t, next)
		if month == 2 {
			m.do(Rollback)
			m.wantRuns(t, last)
			m.apply(small, stageOnly, allowOlder)
			m.wantRuns(t, last)
			m.do(Activate)
			m.wantRuns(t, next)
		}
		before := m.tree(false)
		if !m.apply(small).Unchanged || !m.apply(next).Unchanged {
			t.Errorf("month %d: applying the patch or the bundle again changed something", month)
		}
		m.wantTree(before, false)
		last = next
	}
	next := s.month(3, "{path: /etc/motd, content: hello}")
	plain, _ := deltaOf(t, last, next)
	if plan := m.apply(plain); plan.Restart || len(plan.Changes) != 1 {
		t.Errorf("a delta that adds one file gives %+v", plan)
	}
	m.wantRuns(t, next)
}

func TestAPatchIsTheSameEachTime(t *testing.T) {
	s := newSeries(t, rke2.ARM64)
	old, next := s.month(0), s.month(1)
	_, first := patchOf(t, old, next)
	_, second := patchOf(t, old, next)
	if !bytes.Equal(ocitest.Must(os.ReadFile(first)), ocitest.Must(os.ReadFile(second))) {
		t.Error("two patches between the same bundles differ")
	}
}

func TestAPatchUsesOnlyWhatEachArchitectureAndRoleHolds(t *testing.T) {
	s := newSeries(t, rke2.ARM64)
	s.Write("moved", string(programOf("moved", 0)))
	old := s.month(0, "{path: /opt/moved, from: ./moved, role: server}")
	s.Write("moved", string(programOf("moved", 1)))
	next := s.month(1, "{path: /opt/moved, from: ./moved}")
	small, _ := patchOf(t, old, next)
	for _, arch := range s.arches {
		m := newMachine(t)
		m.Arch, m.Token = arch, []byte("secret")
		m.apply(old)
		m.apply(small)
		m.wantRuns(t, next)
		if m.core().StandsFor.Digest == "" {
			t.Errorf("the archive for %s travelled whole", arch)
		}
	}
	_, moved := entryOf(t, next, func(e bundle.Entry) bool { return e.Path == "/opt/moved" })
	if _, made := ocitest.Must(export.PatchOf(t.Context(), small.Source)).Makes(moved.Digest); made {
		t.Error("the patch makes a file for agents out of one that only servers hold")
	}
}

func TestADryRunFollowsAPatchAndWritesNothing(t *testing.T) {
	s, m := newSeries(t), newMachine(t)
	old, next := s.month(0), s.month(1)
	small, _ := patchOf(t, old, next)
	m.apply(old)
	before := m.tree(true)
	dry := m.apply(small, func(o *Options) { o.DryRun = true })
	m.wantTree(before, true)
	if done := m.apply(small); !slices.Equal(dry.Changes, done.Changes) || !slices.Equal(dry.Retagged, done.Retagged) || dry.Bytes != done.Bytes {
		t.Errorf("the dry run said %+v, and the run %+v", dry, done)
	}
}

func TestAPatchNeedsItsBase(t *testing.T) {
	s := newSeries(t)
	first, second, third := s.month(0), s.month(1), s.month(2)
	small, path := patchOf(t, second, third)
	m := newMachine(t)
	m.refuses(small, failure.Input, string(second.Root.Digest), "has no bundle yet", "--base")
	m.apply(first)
	m.refuses(small, failure.Input, string(second.Root.Digest), "runs "+string(first.Root.Digest))

	damaged := m.clone(t)
	damaged.apply(second)
	damaged.damage(damaged.core().pooled())
	damaged.refuses(small, failure.Input, "the patch needs "+string(second.Root.Digest), "holds it damaged")

	for _, node := range []*machine{newMachine(t), m, damaged} {
		node.apply(joined(t, path, third, second), func(o *Options) { o.Bases = []*bundle.Bundle{second.Bundle} })
		node.wantRuns(t, third)
	}
}

func TestAPatchIsNotMadeFromADeltaThatLacksTheOldContent(t *testing.T) {
	s := newSeries(t)
	first, second, third := s.month(0), s.month(0, "{path: /etc/motd, content: hello}"), s.month(1)
	partial, _ := deltaOf(t, first, second)
	_, err := delta.PatchBundle(t.Context(), partial.Bundle, third.Bundle, patchOptions(t, second, third), io.Discard)
	expect.Error(t, err, failure.Input, "leaves out", "the whole old bundle")
}

func TestADamagedPatchChangesNothing(t *testing.T) {
	s, m := newSeries(t), newMachine(t)
	old, next := s.month(0), s.month(1)
	m.apply(old)
	_, path := patchOf(t, old, next)
	data := ocitest.Must(os.ReadFile(path))
	data[bytes.Index(data, []byte("bundler-patch 1\n"))+100]++
	m.must(os.WriteFile(path, data, 0o644))
	m.refuses(openExport(t, path, next), failure.Verification, "damaged")

	for name, matches := range map[string]func(bundle.Entry) bool{
		"an image": bundlepatch.IsImageArchive,
		"a member": func(e bundle.Entry) bool { return e.Path == binary },
		"a layer":  func(e bundle.Entry) bool { return e.Path == "/opt/tool" },
	} {
		t.Log(name)
		honest, _ := literalPatch(t, old, next, matches, slices.Clone)
		m.clone(t).apply(honest)
		for _, alter := range []func([]byte) []byte{
			func(data []byte) []byte { return append([]byte{data[0] + 1}, data[1:]...) },
			func(data []byte) []byte { return data[:len(data)-1] },
			func(data []byte) []byte { return append(slices.Clone(data), 0) },
		} {
			forged, _ := literalPatch(t, old, next, matches, alter)
			m.refuses(forged, failure.Verification, "what the patch makes", "the node is unchanged")
		}
	}
}

// literalPatch returns a well-formed patch for the layer of one entry, with its largest blob as alter leaves it.
func literalPatch(t *testing.T, old, next *buildtest.Built, matches func(bundle.Entry) bool, alter func([]byte) []byte) (*buildtest.Built, string) {
	_, entry := entryOf(t, next, matches)
	layer, content := entry.Layers()[0], next.Extract(t, rke2.AMD64, rke2.Server).Read(entry.Path)
	blobs := map[store.Digest][]byte{layer: []byte(content)}
	switch {
	case entry.Archive != "":
		blobs = map[store.Digest][]byte{bundlepatch.Key(layer, entry.Digest): []byte(content)}
	case bundlepatch.IsImageArchive(entry):
		clear(blobs)
		for digest, blob := range blobsOf(t, content) {
			blobs[bundlepatch.Key(layer, digest)] = blob
		}
	}
	maker := ocitest.Must(patcher.New(t.TempDir(), nil))
	defer maker.Close()
	recipes := map[store.Digest]patch.Recipe{}
	for key, blob := range blobs {
		if len(blob) > 90<<10 {
			blob = alter(blob)
		}
		recipes[key] = ocitest.Must(maker.Make(t.Context(), sectionOf(blob), ""))
	}
	var written bytes.Buffer
	if err := patch.Write(&written, recipes); err != nil {
		t.Fatal(err)
	}
	return exportPatch(t, old, next, written.Bytes(), map[store.Digest]bool{layer: true})
}

func TestAPatchChangesNothingOnAFullDisk(t *testing.T) {
	s, m := newSeries(t), newMachine(t)
	old, next := s.month(0), s.month(1)
	small, _ := patchOf(t, old, next)
	m.apply(old)
	whole := m.apply(next, func(o *Options) { o.DryRun = true }).Bytes
	m.Host.Syscalls.Statfs = func(string) (rootdir.Filesystem, error) { return rootdir.Filesystem{Free: whole + 100<<10}, nil }
	m.refuses(small, failure.Input, "not enough free space")

	m.before(func(step string) error {
		if strings.HasSuffix(step, ".repacked") {
			return syscall.ENOSPC
		}
		return nil
	})
	m.refuses(small, syscall.ENOSPC, "free some space")
}

func TestARerunFinishesAPatchThatWasInterruptedAtAnyStep(t *testing.T) {
	s, start := newSeries(t), newMachine(t)
	old, next := s.month(0), s.month(1)
	small, _ := patchOf(t, old, next)
	start.apply(old)
	staging := func(m *machine) error {
		_, err := m.try(small, stageOnly)
		return err
	}
	whole := start.clone(t)
	whole.must(staging(whole))
	want := whole.tree(false)
	atEveryStep(t, start, errCrash, staging, func(m *machine) bool {
		m.must(staging(m))
		return m.wantTree(want, false)
	})
}

func TestTheWholeBundleRepairsARepackedArchive(t *testing.T) {
	s, start := newSeries(t), newMachine(t)
	first, second, third := s.month(0), s.month(1), s.month(1, "{path: /etc/motd, content: hello}")
	small, _ := patchOf(t, first, second)
	start.apply(first)
	start.apply(small)

	for name, harm := range map[string]func(*machine){
		"both copies":     func(m *machine) { m.damage(m.core().pooled()); m.damage(m.core().Path) },
		"the pool's copy": func(m *machine) { m.must(os.Remove(m.at(m.core().pooled()))) },
	} {
		t.Log(name)
		m := start.clone(t)
		harm(m)
		drift := m.status().Drift
		if damagesFile := !strings.Contains(name, "pool"); damagesFile != (len(drift) == 1) {
			t.Errorf("the drift is %v", drift)
		}
		staged, patched, later := m.clone(t), m.clone(t), m.clone(t)
		staged.apply(second, stageOnly)
		if got := staged.status().Drift; !slices.Equal(got, drift) {
			t.Errorf("staging changed the drift to %v", got)
		}
		if plan := m.apply(second); plan.Restart || plan.To.Generation != 2 || m.core().StandsFor.Digest != "" {
			t.Errorf("the repair gives %+v, with the archive %+v", plan, m.core())
		}
		m.wantRuns(t, second)
		patched.apply(small)
		patched.wantRuns(t, second)
		// The generation before then goes back with the archive that the later one has repaired.
		later.apply(third)
		later.do(Rollback)
		later.wantRuns(t, second)
	}
}

func TestANodeWithASiteTakesAPatchAndThenARenewal(t *testing.T) {
	s := newSeries(t)
	old, next := pack(t, "1.34.3", withSites("a: 1"), withArchiveOf(t, s.month(0))), pack(t, "1.34.4", withSites("a: 2"), withArchiveOf(t, s.month(1)))
	small, _ := patchOf(t, old, next)
	m := newSiteNode(t, old, newSite(t, "berlin", 1, "hello"))
	m.apply(small, newSite(t, "berlin", 2, "hallo").given)
	m.wantSite(2, "a: 2", "hallo")
	repacked := m.core()
	plan := m.renew(newSite(t, "berlin", 3, "moin").given)
	m.wantSite(3, "moin")
	if plan.Restart || repacked.StandsFor.Digest == "" || m.core() != repacked {
		t.Errorf("the renewal gives %+v, and changes the archive from %+v to %+v", plan, repacked, m.core())
	}
}

func TestOnlyTheNewBundleMustSayWhatItsArchivesHold(t *testing.T) {
	s, m := newSeries(t), newMachine(t)
	silent := func(d *draft) { clear(d.contents) }
	first, second := withArchiveOf(t, s.month(0)), withArchiveOf(t, s.month(1))
	old, next, mute := pack(t, "1.34.3", first, silent), pack(t, "1.34.4", second), pack(t, "1.34.4", second, silent)
	small, path := patchOf(t, old, next)
	wantSmall(t, path)
	m.apply(old)
	m.apply(small)
	m.wantRuns(t, next)

	options := patchOptions(t, old, mute)
	options.Warnf = m.Warnf
	if replaces := ocitest.Must(delta.PatchBundle(t.Context(), old.Bundle, mute.Bundle, options, io.Discard)); len(replaces) > 0 {
		t.Errorf("the patch replaces %v, which nothing signed describes", replaces)
	}
	m.wantWarning("build it again")

	// The node has this archive's images, and the next bundle needs its bytes.
	upstream := next.Extract(t, rke2.AMD64, rke2.Server).Read(m.core().Path)
	last := pack(t, "1.34.4", second, withFile("/srv/images.tar.zst", upstream))
	plain, _ := deltaOf(t, next, last)
	m.apply(plain)
	m.wantRuns(t, last)
}

func TestVerifyFollowsAPatchAsANodeWould(t *testing.T) {
	s := newSeries(t, rke2.ARM64)
	other, old, next := s.month(0), s.month(1), s.month(2)
	verify := func(path string, bases ...string) (verified artifact.Verified, _ error) {
		err := artifact.Verifier{Keys: []*sign.PublicKey{next.Key}, Bases: bases}.Verify(t.Context(), path, func(v artifact.Verified) error {
			verified = v
			return nil
		})
		return verified, err
	}
	_, path := patchOf(t, old, next)
	whole, alone, based := ocitest.Must(verify(next.Dir)), ocitest.Must(verify(path)), ocitest.Must(verify(path, old.Dir))
	if based.Totals != whole.Totals || alone.Omitted == 0 || alone.Bytes+alone.Omitted != whole.Bytes {
		t.Errorf("the bundle gives %+v, the patch %+v, and the patch with its base %+v", whole.Totals, alone.Totals, based.Totals)
	}
	_, err := verify(path, other.Dir)
	expect.Error(t, err, failure.Input, "needs "+string(old.Root.Digest))
	_, forged := literalPatch(t, old, next, bundlepatch.IsImageArchive, func(data []byte) []byte { return data[1:] })
	_, err = verify(forged, old.Dir)
	expect.Error(t, err, failure.Verification, "what the patch makes")
}
