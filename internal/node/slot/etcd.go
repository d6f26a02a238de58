package slot

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"github.com/Masterminds/semver/v3"

	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/volume"
)

// restoreOf returns what must happen to etcd at the next boot, or nil.
func (m *machine) restoreOf(ctx context.Context, verdict generation.Verdict) (*restore, error) {
	switch {
	case verdict.Rejoin && !m.DryRun:
		// The older root may not look for a running cluster by itself, so the join address is written now.
		return &restore{Install: verdict.Install}, m.Host.SendToJoin(ctx, verdict.Others)
	case verdict.Restore != "":
		return &restore{Install: verdict.Install, Snapshot: verdict.Restore, First: true, Others: verdict.Others}, nil
	}
	return nil, nil
}

// saveEtcd takes the snapshot that the verdict asks for, if any. That also proves etcd healthy before the upgrade.
func (m *machine) saveEtcd(ctx context.Context, next *move, verdict generation.Verdict) error {
	if m.stranded(ctx) {
		// This root's etcd cannot start, so reuse the snapshot from the first attempt.
		next.To.Snapshot = cmp.Or(m.Fallback.HeldFor, &m.Fallback.From).Snapshot
		return nil
	}
	if !verdict.Save || m.DryRun {
		return nil
	}
	saved, err := generation.TakeSnapshot(ctx, m.hostOptions(), verdict.Install, m.release.RKE2, "bundler-before-"+next.To.Hash.Hex()[:12])
	if saved != nil {
		next.To.Snapshot = saved
	}
	return err
}

// prepareFallback copies etcd's database just before a new root's RKE2 first starts, since the snapshot from the
// activation may be days old. A fallback restores the copy only on a lone server: a cluster keeps its current data.
func (m *machine) prepareFallback(move *move) error {
	// Discard the Undo that the first release sets at the activation.
	move.Undo, move.Untouched = nil, false
	cluster, err := m.Host.EtcdAtRest()
	before := m.lastRan().RKE2
	up := move.To.RKE2.Minor > before.Minor
	switch {
	case errors.Is(err, fs.ErrNotExist), move.Restored != "":
		return nil
	case err != nil && up:
		return err
	case err != nil:
		m.Warnf("%v", err)
		return nil
	}
	move.Etcd = cluster.Version
	if m.Fallback != nil && m.Fallback.Etcd != nil {
		move.Etcd = m.Fallback.Etcd
	}
	if !up || newer(cluster.Version, move.Etcd) {
		return nil
	}
	saved, err := m.Host.CopyEtcd("bundler-at-boot-" + move.To.Hash.Hex()[:12])
	if err != nil {
		return err
	}
	move.To.Snapshot = &generation.Snapshot{Series: before.Series(), Path: saved}
	// A server without an API server is never alone, even as etcd's only member.
	if len(cluster.Members) == 1 && m.Host.RunsAPIServer() {
		move.Undo = &restore{Install: m.release.Install, Snapshot: saved, First: true, IfAlone: true}
	}
	return nil
}

// owedUndo returns what a fallback must do to etcd, or nil. etcd must not be running.
func (m *machine) owedUndo() *restore {
	move := m.Move
	if !move.Started || move.Undo == nil || move.Untouched {
		return nil
	}
	// A server may have joined during the trial. A database that cannot be read is all the more reason to restore.
	if cluster, _ := m.Host.EtcdAtRest(); move.Undo.IfAlone && len(cluster.Members) > 1 {
		return nil
	}
	return move.Undo
}

// dropUndoIfNotAlone makes owedUndo's check while etcd still runs, since a root of the first release does not make it.
func (m *machine) dropUndoIfNotAlone(ctx context.Context) {
	if m.Move.Undo == nil || !m.Move.Undo.IfAlone {
		return
	}
	if others, _ := m.Host.OtherServers(ctx); len(others) > 0 {
		m.Move.Undo = nil
	}
}

func newer(now, limit *semver.Version) bool {
	return now != nil && limit != nil && now.GreaterThan(limit)
}

// etcdTooNew reports whether the old root's etcd can no longer open the data, as once the last server has upgraded.
func (m *machine) etcdTooNew(ctx context.Context) bool {
	move := m.Move
	return move != nil && move.Etcd != nil && move.Undo == nil && newer(m.Host.EtcdVersion(ctx), move.Etcd)
}

// stranded reports whether the boot loader has fallen back to this root although its RKE2 must not, or cannot, use the data.
func (m *machine) stranded(ctx context.Context) bool {
	f := m.Fallback
	return f != nil && m.Good.is(m.booted.Root) && (f.HeldFor != nil || f.Etcd != nil && !m.Host.RestorePending() && newer(m.Host.EtcdVersion(ctx), f.Etcd))
}

func (m *machine) restore(ctx context.Context, r *restore) error {
	if r == nil || m.DryRun {
		return nil
	}
	// The trial starts before the volumes are mounted, and etcd may be on one.
	if err := volume.Ready(ctx, m.Host); err != nil {
		return err
	}
	if !r.First {
		m.Stepf("Setting etcd's data aside, so that this server rejoins")
		return m.Host.RejoinAtStart()
	}
	m.Stepf("Taking etcd back to %s", r.Snapshot)
	return m.Host.RestoreAtStart(host.Restore{Install: r.Install, Snapshot: r.Snapshot, Others: r.Others})
}
