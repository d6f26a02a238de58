package host

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// SnapshotDir holds copies of snapshots, out of reach of RKE2's retention.
const SnapshotDir = stateDir + "/snapshots"

// ErrExternalDatastore means that there is no etcd on the node to save or restore.
var ErrExternalDatastore = failure.Input.Errorf("this server keeps its state in an external datastore (datastore-endpoint), " +
	"of which RKE2 takes no snapshot; back it up, and restore it, with the database's own tools")

func binaryOf(install rke2.Install) string {
	if install == rke2.RPM {
		return rpmBinary
	}
	return tarballBinary
}

// Snapshot has the node's own RKE2 save etcd, and returns the path on the node of
// a copy. The path is "" for a server that has no etcd, or has never run.
func (h *Host) Snapshot(ctx context.Context, install rke2.Install, name string) (string, error) {
	s, err := h.settings()
	if err != nil {
		return "", err
	}
	if s.Datastore != "" {
		return "", ErrExternalDatastore
	}
	if s.EtcdDisabled {
		return "", nil
	}
	dir := cmp.Or(s.SnapshotDir, s.db("snapshots"))
	command, err := h.snapshotCommand(install, name, s)
	if err != nil {
		return "", err
	}
	before, err := h.snapshots(dir, name)
	if err != nil {
		return "", err
	}
	_, failed := h.output(ctx, command)
	if failed == nil {
		after, err := h.snapshots(dir, name)
		if err != nil {
			return "", err
		}
		newest := ""
		for file, written := range after {
			if !written.Equal(before[file]) && file > newest {
				newest = file
			}
		}
		if newest != "" {
			return h.keep(dir, newest)
		}
		failed = fmt.Errorf("%s left no new file in %s", command, dir)
	}
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if len(h.etcdParts(s)) == 0 {
		return "", nil
	}
	return "", fmt.Errorf("cannot take an etcd snapshot; see that %s is running and healthy, and try again: %w", rke2.Server.Unit(), failed)
}

func (h *Host) snapshotCommand(install rke2.Install, name string, s settings) (Command, error) {
	binary, err := h.path(binaryOf(install))
	command := Command{Program: binary, Args: []string{"etcd-snapshot", "save", "--name", name}}
	if err != nil || h.Live() {
		return command, err
	}
	for _, option := range [][2]string{{"--data-dir", s.DataDir}, {"--config", rke2.ConfigFile}, {"--etcd-snapshot-dir", s.SnapshotDir}} {
		if option[1] == "" {
			continue
		}
		inside, err := h.path(option[1])
		if err != nil {
			return command, err
		}
		command.Args = append(command.Args, option[0], inside)
	}
	return command, nil
}

// snapshots returns when each snapshot of this name was written. RKE2 adds the node's name and the time.
func (h *Host) snapshots(dir, name string) (map[string]time.Time, error) {
	entries, err := h.list(dir)
	found := map[string]time.Time{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Size() > 0 && strings.HasPrefix(entry.Name(), name) {
			found[entry.Name()] = info.ModTime()
		}
	}
	return found, err
}

// keep copies a snapshot under the same name, by which RKE2 knows a compressed one.
func (h *Host) keep(dir, name string) (string, error) {
	source, err := os.Open(h.find(dir + "/" + name))
	if err != nil {
		return "", err
	}
	defer source.Close()
	return h.keepSnapshot(name, func(kept io.Writer) error {
		_, err := io.Copy(kept, source)
		return err
	})
}

// keepSnapshot makes a file in SnapshotDir in one step, and returns its path on the node.
func (h *Host) keepSnapshot(name string, write func(io.Writer) error) (string, error) {
	folder, err := h.mkdir(SnapshotDir)
	if err != nil {
		return "", err
	}
	kept, err := renameio.NewPendingFile(filepath.Join(folder, name), renameio.WithTempDir(folder), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return "", err
	}
	defer kept.Cleanup() //nolint:errcheck // the error that led here matters more
	if err := write(kept); err != nil {
		return "", fmt.Errorf("copying the snapshot to %s: %w", SnapshotDir, err)
	}
	if err := kept.CloseAtomicallyReplace(); err != nil {
		return "", err
	}
	return SnapshotDir + "/" + name, syncDir(folder)
}
