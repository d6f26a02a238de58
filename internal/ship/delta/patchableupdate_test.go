package delta_test

import (
	"math/rand/v2"
	"testing"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/updatetest"
	"github.com/bundler/bundler/internal/ship/delta"
)

func TestAPatchIsNotSuggestedForARootThatFollowsNone(t *testing.T) {
	t.Parallel()
	open := func(part updatetest.Part) artifact.Artifact {
		dir := t.TempDir()
		updatetest.Write(t, dir, nil, part)
		return ocitest.Must(artifact.OpenLayout(t.Context(), dir, ""))
	}
	random := rand.New(rand.NewPCG(1, 1))
	system := updatetest.NewSystem(random)
	old, next := system.Part(t), open(system.Rebuilt(random).Part(t))
	carried := ocitest.Must(ocitest.Must(next.Update()).Platforms(t.Context()))[0].Chunks()
	for _, follows := range []bool{true, false} {
		if !follows {
			old.Config.Patches = nil
		}
		if size := ocitest.Must(delta.Revision{Artifact: open(old)}.Patchable(t.Context(), next, carried)); size > 0 != follows {
			t.Errorf("%d bytes are said to be patchable; whether the old root follows patches: %v", size, follows)
		}
	}
}
