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

const (
	pendingFile = hostunits.RestorePending
	holdFile    = "/etc/systemd/system/rke2-server.service.d/bundler-restore.conf"
)

// ErrRestorePending is a warning, not a failure: the restore is recorded in a
// root that is not live, and is left for the node itself.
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
	// ByHand is for whoever finds the file.
	ByHand string `json:"byHand"`
}

// CheckAlone refuses a restore while another server answers, since there would then be two clusters.
func (h *Host) CheckAlone(ctx context.Context, others []string) error {
	if answer := h.Ask(ctx, others); answer.Server != "" {
		return failure.Input.Errorf("a server answers at %s, and restoring etcd beside it would split the cluster; run `systemctl stop rke2-server` on every server, this one too, and try again", answer.Server)
	}
	return ctx.Err()
}

// RestoreSnapshot may be repeated until RKE2 is started. For a root that is not live, the error matches ErrRestorePending.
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
	if err := h.Chroot().Remove(pendingFile); err != nil {
		return err
	}
	return h.Chroot().Remove(holdFile)
}

// resetArgs blanks two settings: a reset is refused while a server to join is set, and with S3 on the path would be looked up there.
func resetArgs(snapshot string) []string {
	return []string{"server", "--cluster-reset", "--cluster-reset-restore-path=" + snapshot, "--etcd-s3=false", "--server="}
}

func (r Restore) byHand() string {
	return fmt.Sprintf("%s %s, remove %s and start %s", binaryOf(r.Install), strings.Join(resetArgs(r.Snapshot), " "), pendingFile, rke2.Server.Unit())
}

// RestoreAtStart records a restore and blocks the server's unit until Start has carried it out. It needs neither RKE2
// nor the network, so it can run early in a boot.
func (h *Host) RestoreAtStart(r Restore) error {
	record, err := json.MarshalIndent(pendingRestore{r, "run " + r.byHand()}, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(h.write(holdFile, hostunits.RestoreHold), h.write(pendingFile, string(record)+"\n"))
}

// Rejoin stops a server and sets its etcd data aside, so that it joins one of the others at its next start. It may be repeated until then.
func (h *Host) Rejoin(ctx context.Context, install rke2.Install, others []string) error {
	if err := h.stopPods(ctx, install); err != nil {
		return err
	}
	if err := h.SendToJoin(ctx, append(h.otherMembers(), others...)); err != nil {
		return err
	}
	return h.RejoinAtStart()
}

// RejoinAtStart is Rejoin for early in a boot.
func (h *Host) RejoinAtStart() error { return h.setEtcdAside("etcd-before-rollback") }

// RestorePending reports whether a restore has been asked for, and has not succeeded yet.
func (h *Host) RestorePending() bool { return h.Has(pendingFile) }

func (h *Host) finishPendingRestore(ctx context.Context) error {
	text, err := h.Read(pendingFile)
	if err != nil || text == "" {
		return err
	}
	var pending pendingRestore
	if err := json.Unmarshal([]byte(text), &pending); err != nil {
		return failure.Input.Errorf("%s is damaged (%w); restore etcd by hand, then remove that file", pendingFile, err)
	}
	return h.RestoreSnapshot(ctx, pending.Restore)
}

// stopPods is needed because etcd is a pod, and pods outlive RKE2's unit.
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
