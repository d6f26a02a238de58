package host

import (
	"context"
	"io"
	"math"
	"os"

	"github.com/bundler/bundler/pkg/store"
)

const (
	// KeeperUnit runs `bundler-node keep`.
	KeeperUnit = "bundler-keeper.service"
	// ownProgram is a copy of the program that last changed the node, for the bundle's units to run.
	// It belongs to no generation, since it must read the node's state after a rollback too.
	ownProgram  = "/usr/local/lib/bundler/bundler-node"
	thisProgram = "/proc/self/exe"
)

// InstallProgram gives the node a copy of the running program, and reports whether it had another or none.
func (h *Host) InstallProgram() (changed bool, err error) {
	source, err := os.Open(thisProgram)
	if err != nil {
		return false, err
	}
	defer source.Close()
	copyTo := func(w io.Writer) error {
		_, err := io.Copy(w, io.NewSectionReader(source, 0, math.MaxInt64))
		return err
	}
	var running store.Hasher
	if have, err := h.Chroot().Hash(ownProgram); err == nil && copyTo(&running) == nil && have == running.Blob() {
		return false, nil
	}
	return true, h.Chroot().Write(ownProgram, 0o755, copyTo)
}

// RestartKeeper has the keeper of a live node start afresh.
func (h *Host) RestartKeeper(ctx context.Context) error {
	switch {
	case !h.Live():
		return nil
	case h.Chroot().Has("/etc/systemd/system/" + KeeperUnit):
		return h.run(ctx, "systemctl", "restart", "--no-block", KeeperUnit)
	}
	// A bundle of bundler's first release has no such unit, and a rollback to it needs the keeper all the same.
	if err := h.run(ctx, "systemctl", "stop", KeeperUnit+"*"); err != nil {
		return err
	}
	return h.run(ctx, "systemd-run", "--unit", KeeperUnit, "--collect", "--no-block", "--property", "Restart=on-failure", ownProgram, "keep")
}
