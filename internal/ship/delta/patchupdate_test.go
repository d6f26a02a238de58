package delta_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/internal/dev/edits"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/updatetest"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

func updateOf(t *testing.T, parts ...updatetest.Part) *update.Update {
	return updatetest.Write(t, t.TempDir(), nil, parts...)
}

// patchUpdate makes a patch, and checks that a node of each architecture gets the new root and kernel image from it.
func patchUpdate(t *testing.T, old, next []updatetest.Part) *updatetest.Patched {
	t.Helper()
	before := updateOf(t, old...)
	made := ocitest.Must(updatetest.Patch(t, before, updateOf(t, next...)))
	_, carried := made.Export(t)
	section := func(data []byte) *io.SectionReader {
		return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
	}
	for i, p := range ocitest.Must(carried.Platforms(t.Context())) {
		root, image, files := section(old[i].Root), section(old[i].Image), ocitest.Must(before.Platform(t.Context(), p.Arch)).Files()
		w := update.Workshop{Dir: t.TempDir(), Kept: ocitest.Must(scratch.New(t.TempDir())), Running: map[store.Blob]io.ReaderAt{files[0].Blob: root, files[1].Blob: image}}
		t.Cleanup(func() { _ = w.Kept.Close() })
		var got bytes.Buffer
		for _, err := range []error{p.Rebuild(t.Context(), w), p.Borrow(t.Context(), root, image), p.WriteRoot(t.Context(), &got)} {
			if err != nil {
				t.Fatal(err)
			}
		}
		if !bytes.Equal(got.Bytes(), next[i].Root) || !bytes.Equal(ocitest.Must(p.ReadImage(t.Context())), next[i].Image) {
			t.Fatalf("the patch does not make the root and the kernel image for %s", p.Arch)
		}
	}
	return made
}

func one(part updatetest.Part) []updatetest.Part { return []updatetest.Part{part} }

func TestARebuiltProgramIsSmallWhereverADiskKeepsIt(t *testing.T) {
	t.Parallel()
	system := updatetest.NewSystem(rand.New(rand.NewPCG(1, 1)))
	old := one(system.Part(t))
	for name, program := range system {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			made := patchUpdate(t, old, one(system.Rebuilt(rand.New(rand.NewPCG(2, 2)), name).Part(t)))
			t.Log(len(made.Content))
			if len(made.Content) > 3000+len(program)/20 || made.Warnings != "" {
				t.Errorf("the patch has %d bytes for a program of %d, and warns %q", len(made.Content), len(program), made.Warnings)
			}
		})
	}
}

func TestAnUpdatesPatchSurvivesAnyEditAndIsReproducible(t *testing.T) {
	if testing.Short() {
		t.Skip("makes a dozen patches")
	}
	t.Parallel()
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 3))
		system := updatetest.NewSystem(random)
		next := maps.Clone(system)
		for _, name := range slices.Sorted(maps.Keys(system)) {
			next[name] = edits.Scramble(random, system[name])
			next[fmt.Sprint("added", random.IntN(3))] = edits.Scramble(random, system[name][:random.IntN(len(system[name]))])
		}
		before, after := system.Part(t), next.Part(t)
		made := patchUpdate(t, one(before), one(after))
		if again := ocitest.Must(updatetest.Patch(t, updateOf(t, before), updateOf(t, after))); !bytes.Equal(again.Content, made.Content) {
			t.Errorf("seed %d gives two patches", seed)
		}
	}
}

func TestAPatchAsksOnlyForWhatTheOldRootsProgramHas(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	system := updatetest.NewSystem(random)
	old, next := system.Part(t), system.Rebuilt(random).Part(t)
	best := patchUpdate(t, one(old), one(next))

	old.Config.Patches.Encoders[patch.Archive] = store.BlobOf(nil).Digest
	delete(old.Config.Patches.Encoders, patch.Deflate(6))
	if made := patchUpdate(t, one(old), one(next)); len(made.Content) < 2*len(best.Content) || !strings.Contains(made.Warnings, "2 encoders") {
		t.Errorf("without two encoders the patch has %d bytes in place of %d, and warns %q", len(made.Content), len(best.Content), made.Warnings)
	}
	for _, patches := range []*update.Patches{nil, {Version: patch.Version + 1}} {
		old.Config.Patches = patches
		if made := patchUpdate(t, one(old), one(next)); len(made.Replaces) > 0 || !strings.Contains(made.Warnings, "travels as a plain delta") {
			t.Errorf("for %+v, the patch replaces %d chunks, and warns %q", patches, len(made.Replaces), made.Warnings)
		}
	}
}

func TestAChunkTravelsIfAnyArchitectureCannotMakeIt(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	system := updatetest.NewSystem(random)
	old, next := slices.Repeat(one(system.Part(t)), 2), slices.Repeat(one(system.Rebuilt(random).Part(t)), 2)
	old[1].Config.Arch, next[1].Config.Arch, old[1].Config.Patches = rke2.ARM64, rke2.ARM64, nil
	next[1].Image = updatetest.Bytes(9, 5000)
	if made := patchUpdate(t, old, next); len(made.Replaces) == 0 || !strings.Contains(made.Warnings, "arm64") {
		t.Errorf("the patch replaces %d chunks, and warns %q", len(made.Replaces), made.Warnings)
	}
}

func TestWhatAPatchCannotShrinkTravelsInChunks(t *testing.T) {
	t.Parallel()
	old := updatetest.NewSystem(rand.New(rand.NewPCG(1, 1))).Part(t)
	if made := patchUpdate(t, one(old), one(updatetest.Part{Root: updatetest.Bytes(7, 256<<10), Image: updatetest.Bytes(8, 5000)})); len(made.Replaces) > 0 {
		t.Errorf("the patch replaces %d chunks", len(made.Replaces))
	}
}

func TestAPatchNeedsAllOfTheOldUpdate(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	system := updatetest.NewSystem(random)
	old := updateOf(t, system.Part(t))
	_, partial := updatetest.Delta(t, old, old)
	_, err := updatetest.Patch(t, partial, updateOf(t, system.Rebuilt(random).Part(t)))
	expect.Error(t, err, failure.Input, "--since names a delta")
}
