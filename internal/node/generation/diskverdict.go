package generation

import (
	"cmp"
	"context"

	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Verdict says what a disk's change of root must do about etcd, and which traits it may change.
type Verdict struct {
	// Save means that a snapshot must be taken first. Otherwise the new root inherits Kept, which may be nil.
	Save bool
	Kept *Snapshot
	// Restore names the snapshot to restore etcd from. Rejoin means that its data is set aside instead.
	Restore string
	Rejoin  bool
	// Others are the other servers' join URLs, for Restore or Rejoin.
	Others []string
	// Install is that of the running root.
	Install  rke2.Install
	Accepted []Trait
}

// Upgrade is a root that is not yet running.
type Upgrade struct {
	Carried
	// Charts has the name and version of each add-on's chart. nil skips the check of their age.
	Charts map[string]string
	// DropIns has the text of the root's files in config.yaml.d, by path. It is "" for one that the root removes.
	DropIns   map[string]string
	Templates []Template
	// Accepted is from the verdict with which the root was staged.
	Accepted []Trait
}

// JudgeUpgrade checks a root's bundle against the rules of Apply, except for its age, and changes nothing. taken is the
// snapshot from before the upgrade to the running minor version, or nil.
func JudgeUpgrade(ctx context.Context, next Upgrade, taken *Snapshot, o Options) (Verdict, error) {
	return judge(ctx, o, func(r *run, w *work) error {
		if err := r.checkIdentified(next.Identity); err != nil {
			return err
		}
		to, texts, err := r.deriveUpgrade(next)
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
		files, err := r.secretsOfUpgrade(w, next)
		if err != nil {
			return err
		}
		if err := r.checkMembership(w, host.Overlay{Files: files, Texts: texts}); err != nil {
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
		// That root is not mounted, so its settings cannot be read. The state does record which keys they had.
		keys := rke2.Config{}
		for _, key := range previous.Keys {
			keys[key] = rke2.Scalar("set")
		}
		t, err := r.transition(previous, host.Overlay{Files: r.Host, Texts: map[string]string{rke2.ConfigFile: string(keys.YAML())}})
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
