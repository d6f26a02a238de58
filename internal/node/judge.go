package node

import (
	"context"

	"github.com/bundler/bundler/internal/bundle"
	"github.com/bundler/bundler/internal/rke2"
)

// Verdict is what a disk's change of root means for etcd.
type Verdict struct {
	// Save says that a snapshot must be taken first. Otherwise the other root inherits Kept, which may be nil.
	Save bool
	Kept *Snapshot
	// Restore names the snapshot that etcd must go back to.
	Restore string
	// Install is that of the running root. First says that this server joins no other.
	Install rke2.Install
	First   bool
}

// JudgeUpgrade holds the bundle of a root that is not yet running to the rules of Apply, but for those of age.
// taken is the snapshot from the way up to the running minor version, if there is one. It changes nothing.
func JudgeUpgrade(ctx context.Context, next Carried, taken *Snapshot, o Options) (Verdict, error) {
	return judge(ctx, taken, o, func(r *run) (*generation, error) {
		to, _, err := newGeneration(next.Digest, &bundle.Platform{Config: next.Config}, next.Identity, r.hasToken())
		if err == nil {
			err = r.checkKind(to)
		}
		if err == nil {
			err = r.checkPeers(to)
		}
		return to, err
	})
}

// JudgeRollback is JudgeUpgrade for a root that the node has run before.
func JudgeRollback(ctx context.Context, to rke2.Version, taken *Snapshot, o Options) (Verdict, error) {
	return judge(ctx, taken, o, func(r *run) (*generation, error) {
		g := &generation{content: content{RKE2: to}}
		if r.state.Current != nil {
			g.Role = r.state.Current.Role
		}
		return g, nil
	})
}

func judge(ctx context.Context, taken *Snapshot, o Options, target func(*run) (*generation, error)) (_ Verdict, err error) {
	o.carried = &Carried{}
	r, err := open(ctx, o)
	if err != nil {
		return Verdict{}, err
	}
	defer func() { err = r.close(err) }()
	w, from := &work{}, r.state.Current
	if w.to, err = target(r); err != nil || from == nil {
		return Verdict{}, err
	}
	from.Snapshot = taken
	if err := r.checkMinor(w); err != nil {
		return Verdict{}, err
	}
	return Verdict{Save: w.Snapshot, Kept: w.to.Snapshot, Restore: w.Restore, Install: from.Install, First: !from.sets(serverKey)}, nil
}
