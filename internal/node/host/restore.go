package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const holdFile = "/etc/systemd/system/rke2-server.service.d/bundler-restore.conf"

// ErrRestorePending is a warning: the root is not live, so the restore is only recorded, for the node to carry out.
var ErrRestorePending = errors.New("the etcd restore is left for the running node")

// Restore resets a server's etcd to a snapshot, with this server as its only member.
type Restore struct {
	Install rke2.Install `json:"install"`
	// Snapshot is a path on the node.
	Snapshot string `json:"snapshot"`
	// Others are the join URLs of the cluster's other servers, none of which may be running.
	Others []string `json:"others,omitempty"`
}

type pendingRestore struct {
	Restore
	// ByHand tells a person who finds the file how to finish the restore.
	ByHand string `json:"byHand"`
}

// CheckAlone refuses a restore while another server answers, since there would then be two clusters.
func (h *Host) CheckAlone(ctx context.Context, others []string) error {
	if answer := h.Ask(ctx, others); answer.Server != "" {
		return failure.Input.Errorf("a server answers at %s, and restoring etcd beside it would split the cluster; run `systemctl stop rke2-server` on every server, this one too, and try again", answer.Server)
	}
	return ctx.Err()
}

// RestoreSnapshot restores etcd, and is safe to repeat until RKE2 starts. If the node is not live, it only records the
// restore and returns ErrRestorePending.
func (h *Host) RestoreSnapshot(ctx context.Context, r Restore) error {
	s, err := h.settings()
	switch {
	case err != nil:
		return err
	case s.Datastore != "":
		return ErrExternalDatastore
	case r.Snapshot == "" || !h.Has(r.Snapshot):
		return failure.Input.Errorf("the etcd snapshot %q is not on the node; put it back from a backup", r.Snapshot)
	}
	if err := h.RestoreAtStart(r); err != nil {
		return err
	}
	if !h.Live() {
		return fmt.Errorf("%w: there, run %s", ErrRestorePending, r.byHand())
	}
	if err := h.stopPods(ctx, r.Install); err != nil {
		return err
	}
	// A server may have come back since the restore was asked for, above all across a reboot.
	if err := h.CheckAlone(ctx, append(h.otherMembers(), r.Others...)); err != nil {
		return err
	}
	// An interrupted restore may have left the flag with which RKE2 refuses two resets in a row.
	if err := h.Chroot().Remove(s.db("reset-flag")); err != nil {
		return err
	}
	binary, err := h.Chroot().Resolve(binaryOf(r.Install))
	if err != nil {
		return err
	}
	if err := h.Do(ctx, binary, resetArgs(r.Snapshot)...); err != nil {
		return fmt.Errorf("cannot restore etcd; correct the cause and run the command again: %w", err)
	}
	if err := h.write(etcdRecord, ""); err != nil {
		return err
	}
	if err := h.Chroot().Remove(hostunits.RestorePending); err != nil {
		return err
	}
	return h.Chroot().Remove(holdFile)
}

// resetArgs overrides two settings: RKE2 refuses a reset while server is set, and etcd-s3 would look in S3.
func resetArgs(snapshot string) []string {
	return []string{"server", "--cluster-reset", "--cluster-reset-restore-path=" + snapshot, "--etcd-s3=false", "--server="}
}

func (r Restore) byHand() string {
	return fmt.Sprintf("%s %s, remove %s and start %s", binaryOf(r.Install), strings.Join(resetArgs(r.Snapshot), " "), hostunits.RestorePending, rke2.Server.Unit())
}

// RestoreAtStart records a restore and blocks the server's unit until Start has carried it out. It needs neither RKE2
// nor the network, so it can run early in a boot.
func (h *Host) RestoreAtStart(r Restore) error {
	record, err := json.MarshalIndent(pendingRestore{r, "run " + r.byHand()}, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(h.write(holdFile, hostunits.RestoreHold), h.write(hostunits.RestorePending, string(record)+"\n"))
}

// Rejoin stops a server and sets its etcd data aside, so that it joins one of the others. It is safe to repeat.
func (h *Host) Rejoin(ctx context.Context, install rke2.Install, others []string) error {
	if err := h.stopPods(ctx, install); err != nil {
		return err
	}
	if err := h.SendToJoin(ctx, append(h.otherMembers(), others...)); err != nil {
		return err
	}
	return h.RejoinAtStart()
}

// RejoinAtStart only sets etcd's data aside. It is for early in a boot, when RKE2 is not running yet.
func (h *Host) RejoinAtStart() error { return h.setEtcdAside("etcd-before-rollback") }

// RestorePending reports whether a restore has been asked for, and has not succeeded yet.
func (h *Host) RestorePending() bool { return h.Has(hostunits.RestorePending) }

func (h *Host) finishPendingRestore(ctx context.Context) error {
	text, err := h.Read(hostunits.RestorePending)
	if err != nil || text == "" {
		return err
	}
	var pending pendingRestore
	if err := json.Unmarshal([]byte(text), &pending); err != nil {
		return failure.Input.Errorf("%s is damaged (%w); restore etcd by hand, then remove that file", hostunits.RestorePending, err)
	}
	return h.RestoreSnapshot(ctx, pending.Restore)
}

// stopPods stops RKE2 and its pods. etcd is a pod, and so outlives RKE2's unit.
func (h *Host) stopPods(ctx context.Context, install rke2.Install) error {
	if err := h.Stop(ctx); err != nil || !h.Live() {
		return err
	}
	script, err := h.Chroot().Resolve(path.Dir(binaryOf(install)) + "/rke2-killall.sh")
	if err != nil {
		return err
	}
	return h.Do(ctx, script)
}
