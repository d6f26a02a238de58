package slot

import (
	"context"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Cause is why a node has left a root.
type Cause string

const (
	// Failed is a root that failed its trial. Its update is refused from then on.
	Failed Cause = "failed"
	// Outage is a root whose trial could reach no API server, when the old root could not either.
	Outage Cause = "outage"
	// Undecided is a root whose trial could reach no API server, while the old root finds out whether it can.
	Undecided Cause = "undecided"
	// Damaged is a good root whose slot or kernel image has since been damaged.
	Damaged Cause = "damaged"
	// Unbootable is a good root that is sound, but no longer finishes a boot.
	Unbootable Cause = "unbootable"
)

// Fallback describes a root that the node has given up.
type Fallback struct {
	From Root `json:"from"`
	// Cause is empty if the first release has recorded the fallback, which means Failed.
	Cause  Cause  `json:"cause,omitempty"`
	Reason string `json:"reason"`
	// Remedy says what to do. It is only for status.
	Remedy string `json:"remedy,omitempty"`
	// Restored names the snapshot that etcd went back to.
	Restored string `json:"restored,omitempty"`
	// Etcd is the running root's etcd version. It is set only if the cluster's etcd has become too new for that root.
	Etcd *semver.Version `json:"etcd,omitempty"`
	// HeldFor is set if RKE2 is not started, because this server's data belongs to that root's minor version.
	HeldFor *Root `json:"heldFor,omitempty"`
}

func (f *Fallback) remedy() string {
	switch {
	case f.HeldFor != nil:
		return "RKE2 is not started, since this server's data is that of RKE2 " + f.HeldFor.RKE2.String() + ". Install an update with that version again, " +
			"with `bundler-node upgrade --retry --reboot`; or stay on this root, with `bundler-node rollback` and --restore-etcd or --rejoin"
	case f.Cause == Outage:
		return "the update is not to blame, since the old root could not reach the API server either; once it can, install the update again"
	case f.Cause == Undecided:
		return "the update is refused only if the old root reaches the API server within minutes; until then, it may be installed again"
	case f.Cause == Damaged:
		return "install that root's update again with `bundler-node upgrade`, and replace the drive if this recurs"
	case f.Cause == Unbootable:
		return "check the node's power supply and its console, and then install that root's update again with `bundler-node upgrade`"
	}
	return "the update is refused from now on; install a corrected one, or pass --retry to `bundler-node upgrade`"
}

func (f *Fallback) withRemedy() *Fallback {
	if f == nil {
		return nil
	}
	told := *f
	told.Remedy = f.remedy()
	return &told
}

// lost reports whether the node has fallen back from root after that was marked good.
func (r *record) lost(root bootspec.Root) bool {
	f := r.Fallback
	return f != nil && ((f.Cause == Damaged || f.Cause == Unbootable) && f.From.is(root) || f.HeldFor.is(root))
}

func (r *record) heldFor() *Root {
	if r.Fallback == nil {
		return nil
	}
	return r.Fallback.HeldFor
}

// lastRan returns the good root whose RKE2 the node's data belongs to.
func (r *record) lastRan() *Root {
	if held := r.heldFor(); held != nil {
		return held
	}
	return r.Good
}

// judgeLimit allows for RKE2's start. The later that the API server answers, the likelier it is that an outage has ended.
const judgeLimit = 5 * time.Minute

// judgeFallback settles an Undecided fallback. The update is to blame only if the old root reached the API server
// before the trial, and reaches it again straight after.
func (m *machine) judgeFallback(ctx context.Context) error {
	undecided := func(r *record) bool { return r.Fallback != nil && r.Fallback.Cause == Undecided }
	if !undecided(&m.record) {
		return nil
	}
	reached := m.Judge == m.Host.BootID() && Await(ctx, min(judgeLimit, m.release.HealthTimeout), m.Host.ReachAPI) == nil
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return withMachine(ctx, m.Options, func(m *machine) error {
		if !undecided(&m.record) {
			return nil
		}
		f := m.Fallback
		f.Cause, m.Judge = Outage, ""
		if reached {
			f.Cause, m.Refused = Failed, m.Refused.With(f.From.Hash)
			f.Reason += "; the old root reached the API server before and after"
		}
		m.Warnf("after the fallback from %s, %s", f.From, f.remedy())
		return m.save()
	})
}
