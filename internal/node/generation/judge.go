package generation

import (
	"cmp"
	"context"
	"maps"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Verdict is what a disk's change of root means for etcd, and for the node's place in its cluster.
type Verdict struct {
	// Save says that a snapshot must be taken first. Otherwise the other root inherits Kept, which may be nil.
	Save bool
	Kept *Snapshot
	// Restore names the snapshot that etcd must go back to; Rejoin says that its data is set aside instead.
	Restore string
	Rejoin  bool
	// Others are the join URLs of the other servers, for either.
	Others []string
	// Install is that of the running root.
	Install  rke2.Install
	Accepted []Trait
}

// Upgrade is a root that is not yet running.
type Upgrade struct {
	Carried
	// Charts has the name and version of each add-on's chart. It is nil if their age need not be judged.
	Charts map[string]string
	// DropIns has the files that the root brings to config.yaml.d, by path. One that only the running root brings is empty.
	DropIns map[string]string
	// Accepted is from the verdict with which the root was staged.
	Accepted []Trait
}

// JudgeUpgrade holds a root's bundle to the rules of Apply, but for those of RKE2's age. taken is the
// snapshot from the way up to the running minor version, if there is one. It changes nothing.
func JudgeUpgrade(ctx context.Context, next Upgrade, taken *Snapshot, o Options) (Verdict, error) {
	return judge(ctx, o, func(r *run, w *work) error {
		if err := r.checkIdentified(next.Identity); err != nil {
			return err
		}
		to, generated, err := r.derive(next.Digest, &bundle.Platform{Config: next.Config}, next.Identity)
		if err != nil {
			return err
		}
		w.to, to.Accepted = to, next.Accepted
		if err := checkRole(r.role(to), to.Role, diskRoleRemedy); err != nil {
			return err
		}
		if err := r.judgeMinor(ctx, w, taken); err != nil {
			return err
		}
		if err := r.checkPlace(w, replacing(r.Host.Files(), string(generated[rke2.ConfigFile]), next.DropIns)); err != nil {
			return err
		}
		return cmp.Or(checkCharts(r.chartsOf(r.state.Current), next.Charts), checkPeers(to, r.awaitedPeers(to)))
	})
}

// JudgeRollback is JudgeUpgrade for a root that the node has run before, which holds this bundle.
func JudgeRollback(ctx context.Context, bundle store.Digest, to rke2.Version, taken *Snapshot, o Options) (Verdict, error) {
	return judge(ctx, o, func(r *run, w *work) error {
		w.to = &generation{content: content{RKE2: to}}
		if r.state.Current == nil {
			return nil
		}
		w.to.Role = r.state.Current.Role
		if err := r.judgeMinor(ctx, w, taken); err != nil {
			return err
		}
		previous := r.state.Previous
		if previous == nil || previous.Digest != bundle {
			return nil
		}
		// That root's settings cannot be read from here, but the node knows which keys they had.
		keys := rke2.Config{}
		for _, key := range previous.Keys {
			keys[key] = rke2.Scalar("set")
		}
		t, err := r.transition(previous, replacing(r.Host.Files(), string(keys.YAML()), nil))
		if err != nil {
			return err
		}
		return t.checkDropped()
	})
}

func (r *run) judgeMinor(ctx context.Context, w *work, taken *Snapshot) error {
	if r.state.Current == nil {
		return nil
	}
	r.state.Current.Snapshot = taken
	return r.checkMinor(ctx, w)
}

func judge(ctx context.Context, o Options, check func(*run, *work) error) (Verdict, error) {
	return withRun(ctx, o, func(r *run) (Verdict, error) {
		w, from := &work{}, r.state.Current
		if err := check(r, w); err != nil || from == nil {
			return Verdict{}, err
		}
		return Verdict{
			Save: w.Snapshot, Kept: w.to.Snapshot, Restore: w.Restore, Rejoin: w.Rejoin, Others: w.others,
			Install: from.Install, Accepted: w.to.Accepted,
		}, nil
	})
}

// replacing returns the node's files with another config.yaml and other drop-ins.
func replacing(files host.Files, config string, dropIns map[string]string) host.Files {
	texts := map[string]string{rke2.ConfigFile: config}
	maps.Copy(texts, dropIns)
	return host.Overlay{Files: files, Texts: texts}
}
