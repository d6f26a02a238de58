package host

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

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
	target, err := h.path(ownProgram)
	if err != nil {
		return false, err
	}
	if have := hashOf(target); have != "" && have == hashOf(thisProgram) {
		return false, nil
	}
	source, err := os.Open(thisProgram)
	if err != nil {
		return false, err
	}
	defer source.Close()
	dir := filepath.Dir(target)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return false, err
	}
	pending, err := renameio.NewPendingFile(target, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o755))
	if err != nil {
		return false, err
	}
	if _, err = io.Copy(pending, source); err == nil {
		err = pending.CloseAtomicallyReplace()
	}
	return true, errors.Join(err, pending.Cleanup())
}

// hashOf returns "" for a file that cannot be read.
func hashOf(name string) store.Digest {
	file, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	var hasher store.Hasher
	if _, err := io.Copy(&hasher, file); err != nil {
		return ""
	}
	return hasher.Blob().Digest
}

// RestartKeeper has the keeper of a live node start afresh.
func (h *Host) RestartKeeper(ctx context.Context) error {
	switch {
	case !h.Live():
		return nil
	case h.has("/etc/systemd/system/" + KeeperUnit):
		return h.run(ctx, "systemctl", "restart", "--no-block", KeeperUnit)
	}
	// A bundle of bundler's first release has no such unit, and a rollback to it needs the keeper all the same.
	if err := h.run(ctx, "systemctl", "stop", KeeperUnit+"*"); err != nil {
		return err
	}
	return h.run(ctx, "systemd-run", "--unit", KeeperUnit, "--collect", "--no-block", "--property", "Restart=on-failure", ownProgram, "keep")
}
