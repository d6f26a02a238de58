package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/internal/rke2"
)

const (
	pendingFile = stateDir + "/restore-pending.json"
	holdFile    = "/etc/systemd/system/rke2-server.service.d/bundler-restore.conf"
	// RestoreHold is a drop-in that keeps a boot from starting an older RKE2 on the newer one's data.
	RestoreHold = "[Unit]\nConditionPathExists=!" + pendingFile + "\n"
)

// ErrRestorePending is a warning, not a failure: the restore is recorded in a
// root that is not live, and is left for the node itself.
var ErrRestorePending = errors.New("the etcd restore is left for the running node")

type pendingRestore struct {
	Install  rke2.Install `json:"install"`
	Snapshot string       `json:"snapshot"`
	// ByHand is for whoever finds the file.
	ByHand string `json:"byHand"`
}

// RestoreSnapshot takes a server's etcd back. The first server loads the snapshot, a path on the
// node; any other sets its data aside, to rejoin. It may be repeated until RKE2 is started.
// For the first server of a root that is not live, the error matches ErrRestorePending.
func (h *Host) RestoreSnapshot(ctx context.Context, install rke2.Install, snapshot string, first bool) error {
	s, err := h.settings()
	switch {
	case err != nil:
		return err
	case s.Datastore != "":
		return ErrExternalDatastore
	case !first:
		if err := h.stopPods(ctx, install); err != nil {
			return err
		}
		return h.setEtcdAside(s)
	case snapshot == "" || !h.has(snapshot):
		return failure.Input.Errorf("the etcd snapshot %q is not on the node; put it back from a backup", snapshot)
	}
	byHand, err := h.recordRestore(install, snapshot)
	if err != nil {
		return err
	}
	if !h.Live() {
		return fmt.Errorf("%w: there, run %s", ErrRestorePending, byHand)
	}
	if err := h.stopPods(ctx, install); err != nil {
		return err
	}
	// An interrupted restore may have left the flag with which RKE2 refuses two resets in a row.
	if err := h.remove(s.db("reset-flag")); err != nil {
		return err
	}
	binary, err := h.path(binaryOf(install))
	if err != nil {
		return err
	}
	if err := h.run(ctx, binary, resetArgs(snapshot)...); err != nil {
		return fmt.Errorf("cannot restore etcd; correct the cause and run the command again: %w", err)
	}
	if err := h.remove(pendingFile); err != nil {
		return err
	}
	return h.remove(holdFile)
}

// resetArgs blanks two settings: a reset is refused while a server to join is set, and with S3 on the path would be looked up there.
func resetArgs(snapshot string) []string {
	return []string{"server", "--cluster-reset", "--cluster-reset-restore-path=" + snapshot, "--etcd-s3=false", "--server="}
}

func (h *Host) recordRestore(install rke2.Install, snapshot string) (byHand string, err error) {
	byHand = fmt.Sprintf("%s %s, remove %s and start %s", binaryOf(install), strings.Join(resetArgs(snapshot), " "), pendingFile, rke2.Server.Unit())
	record, err := json.MarshalIndent(pendingRestore{install, snapshot, "run " + byHand}, "", "  ")
	if err != nil {
		return "", err
	}
	return byHand, errors.Join(h.write(holdFile, RestoreHold), h.write(pendingFile, string(record)+"\n"))
}

// RestoreAtStart is RestoreSnapshot for early in a boot, when neither RKE2 nor the network runs. Start finishes it.
func (h *Host) RestoreAtStart(install rke2.Install, snapshot string, first bool) error {
	if first {
		_, err := h.recordRestore(install, snapshot)
		return err
	}
	s, err := h.settings()
	if err != nil {
		return err
	}
	return h.setEtcdAside(s)
}

func (h *Host) finishPendingRestore(ctx context.Context) error {
	text, err := h.read(pendingFile)
	if err != nil || text == "" {
		return err
	}
	var pending pendingRestore
	if err := json.Unmarshal([]byte(text), &pending); err != nil {
		return failure.Input.Errorf("%s is damaged (%w); restore etcd by hand, then remove that file", pendingFile, err)
	}
	return h.RestoreSnapshot(ctx, pending.Install, pending.Snapshot, true)
}

// stopPods is needed because etcd is a pod, and pods outlive RKE2's unit.
func (h *Host) stopPods(ctx context.Context, install rke2.Install) error {
	if err := h.Stop(ctx); err != nil || !h.Live() {
		return err
	}
	script, err := h.path(path.Dir(binaryOf(install)) + "/rke2-killall.sh")
	if err != nil {
		return err
	}
	return h.run(ctx, script)
}

func (h *Host) setEtcdAside(s settings) error {
	etcd := h.find(s.db("etcd"))
	if etcd == "" {
		return nil
	}
	for n := 1; ; n++ {
		aside := fmt.Sprintf("%s-before-rollback-%d", etcd, n)
		if _, err := os.Lstat(aside); err == nil {
			continue
		}
		if err := os.Rename(etcd, aside); err != nil {
			return fmt.Errorf("cannot set etcd's data aside; empty that folder by hand, keeping a copy: %w", err)
		}
		return syncDir(filepath.Dir(etcd))
	}
}
