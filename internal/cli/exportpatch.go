package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/ship/delta"
	"github.com/bundler/bundler/pkg/store"
)

// addPatch makes since a patch, unless that would save nothing. The patch is readable until release is called.
func (o *exportOptions) addPatch(ctx context.Context, con *cmdutil.Console, old delta.Revision, next artifact.Artifact, since *export.Since) (release func() error, _ error) {
	dir := cmp.Or(o.scratchDir, scratch.DefaultDir())
	file, err := scratch.New(dir)
	if err != nil {
		return nil, failure.Input.Errorf("--patch needs a directory to unpack in: %w; name one with --scratch-dir", err)
	}
	replaces, err := old.Patch(ctx, next, delta.PatchOptions{Dir: dir, Holds: since.Holds, Stepf: con.Stepf, Warnf: con.Warnf}, file)
	if err != nil {
		_ = file.Close()
		if failure.NoSpace(err) {
			return nil, fmt.Errorf("no space is left in %s, where --patch unpacks both versions of what changed; name a larger directory with --scratch-dir", dir)
		}
		return nil, err
	}
	if len(replaces) == 0 {
		return file.Close, nil
	}
	since.Patch = &export.Patch{Content: file.Since(0), Replaces: replaces}
	// Only nodes take a patch, and they have no use for what is there for registries.
	evidence, err := next.Evidence(ctx)
	holds := since.Holds
	since.Holds = func(d store.Digest) bool { return holds(d) || evidence[d] > 0 }
	return file.Close, err
}

// baseRow says what a delta or a patch was made against.
func baseRow(base export.Base) []string {
	if base.Patch {
		return []string{"patch since", base.String()}
	}
	return []string{"delta since", base.String()}
}

// patchable returns the bytes of a plain delta that --patch would shrink, or 0 if they are too few to mention.
func (o *exportOptions) patchable(ctx context.Context, old delta.Revision, next artifact.Artifact, plan *export.Plan) (int64, error) {
	const worthwhile = 4 << 20
	if o.since == "" || o.patch {
		return 0, nil
	}
	size, err := old.Patchable(ctx, next, plan.Carried)
	if size < max(worthwhile, plan.Size/4) {
		return 0, err
	}
	return size, err
}

func patchRow(old delta.Revision, patchable int64) []string {
	how := "--patch"
	if old.Lock != nil || old.Artifact.Base() != nil {
		how = "--patch, with the whole old version for --since,"
	}
	return []string{"smaller", fmt.Sprintf("%s of this replaces older files; for nodes, %s carries only the differences", bytesize.Size(patchable), how)}
}
