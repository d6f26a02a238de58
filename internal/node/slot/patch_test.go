package slot

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/faultfs"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/updatetest"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// months builds versions that each have every program of the last one rebuilt.
func (p *publisher) months(count int) (versions []*version) {
	random := rand.New(rand.NewPCG(1, 1))
	for system := updatetest.NewSystem(random); len(versions) < count; system = system.Rebuilt(random) {
		part := system.Part(p.t)
		versions = append(versions, p.build("1.34.3", func(v *version) { v.Root, v.Image, v.Config.Patches = part.Root, part.Image, part.Config.Patches }))
	}
	return versions
}

func patchBetween(t *testing.T, old, next *version) *update.Update {
	t.Helper()
	_, u := ocitest.Must(updatetest.Patch(t, old.update, next.update)).Export(t)
	if !ocitest.Must(u.Platform(t.Context(), next.Config.Arch)).IsPatched() {
		t.Fatal("the export is a plain delta")
	}
	return u
}

func (g *guest) install(u *update.Update, v *version) {
	g.t.Helper()
	_, err := g.tryUpgrade(u)
	must(g.t, err)
	g.boot()
	if status := g.wantSettled(v); status.Running.Update != v.update.Root.Digest {
		g.t.Errorf("the status is %+v", status)
	}
}

func TestPatchesFollowEachOtherARollbackAndLeadToAPlainDelta(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v := p.months(5)
	g := p.flash(t, v[0])
	g.install(patchBetween(t, v[0], v[1]), v[1])
	g.install(patchBetween(t, v[1], v[2]), v[2])
	g.install(patchBetween(t, v[2], v[3]), v[3])

	ocitest.Must(Rollback(t.Context(), g.Options))
	g.boot()
	g.install(patchBetween(t, v[2], v[3]), v[3])

	_, plain := updatetest.Delta(t, v[3].update, v[4].update)
	g.install(plain, v[4])
}

func TestAPatchIsTriedInADryRunAndStaged(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v := p.months(2)
	g, u := p.flash(t, v[0]), patchBetween(t, v[0], v[1])
	before := g.state()
	if _, err := g.tryUpgrade(u, func(o *Options) { o.DryRun = true }); err != nil || g.state() != before {
		t.Fatalf("a dry run failed or changed the node: %v", err)
	}
	if plan, err := g.tryUpgrade(u, stageOnly); err != nil || plan.State != Staged {
		t.Fatalf("staging gave %+v, %v", plan, err)
	}
	ocitest.Must(Activate(t.Context(), g.Options))
	g.boot()
	g.wantSettled(v[1])
}

func TestAPatchStartsFromABaseThatTheNodeDoesNotRun(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v, base := p.months(3), t.TempDir()
	g := p.flash(t, v[0])
	file, _ := ocitest.Must(updatetest.Patch(t, updatetest.Write(t, base, p.signer, v[1].Part), v[2].update)).Export(t)
	a := ocitest.Must(artifact.Open(t.Context(), file, nil))
	defer a.Close()
	ocitest.Must(a.JoinBases(t.Context(), []string{base}, nil))
	g.install(ocitest.Must(a.Update()), v[2])
}

func TestAPatchThatFailsLeavesBothRootsAsTheyWere(t *testing.T) {
	if testing.Short() {
		t.Skip("hashes the whole node around each refusal")
	}
	t.Parallel()
	p := newPublisher(t)
	v := p.months(3)
	g := p.flash(t, v[0])
	g.install(v[1].update, v[1])
	good := ocitest.Must(updatetest.Patch(t, v[1].update, v[2].update))
	file, intact := good.Export(t)
	refused := func(ctx context.Context, u *update.Update, o Options, kind error, texts ...string) {
		t.Helper()
		listing := func() string { return strings.Join(ocitest.Must(filepath.Glob(g.dir+recordDir+"/*")), " ") }
		before := g.state() + listing()
		_, err := Upgrade(ctx, u, o)
		expect.Error(t, err, kind, append(texts, "the node is unchanged")...)
		if g.state()+listing() != before {
			t.Errorf("the node has changed after: %v", err)
		}
	}

	refused(t.Context(), patchBetween(t, v[0], v[2]), g.Options, failure.Input, string(v[0].update.Root.Digest), "runs another version")

	// These are damaged before the export takes its checksum, so only the signed manifest can tell.
	for _, at := range []int{len(good.Content) / 2, len(good.Content) * 3 / 4} {
		bad := *good
		bad.Content = slices.Clone(good.Content)
		copy(bad.Content[at:], "damage")
		_, u := bad.Export(t)
		refused(t.Context(), u, g.Options, failure.Verification, "without --patch")
	}

	g.Host.Syscalls.Statfs = func(string) (rootdir.Filesystem, error) { return rootdir.Filesystem{Free: 1 << 20}, nil }
	refused(t.Context(), intact, g.Options, failure.Input, "not enough free space", "a patch needs that space")
	g.Host.Syscalls = faultfs.Unsynced()

	ctx, interrupt := context.WithCancel(t.Context())
	interrupted := g.Options
	interrupted.Stepf = func(step string, _ ...any) {
		if step == "Applying the patch" {
			interrupt()
		}
	}
	before := g.state()
	if _, err := Upgrade(ctx, intact, interrupted); !errors.Is(err, context.Canceled) || g.state() != before {
		t.Errorf("an interrupted patch gave %v, or changed the node", err)
	}

	g.damage(bootspec.RootB, 5000)
	refused(t.Context(), intact, g.Options, failure.Verification, "the version that it starts from is damaged")

	export := ocitest.Must(os.OpenFile(file, os.O_WRONLY, 0))
	defer export.Close()
	ocitest.Must(export.WriteAt([]byte("damage"), ocitest.Must(export.Stat()).Size()-int64(len(good.Content))))
	refused(t.Context(), intact, g.Options, failure.Verification, "copy the export again")
}
