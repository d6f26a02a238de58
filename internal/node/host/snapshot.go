package host

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// snapshotDir holds copies of snapshots, where RKE2's retention policy does not delete them.
const snapshotDir = stateDir + "/snapshots"

// ErrExternalDatastore means that there is no etcd on the node to save or restore.
var ErrExternalDatastore = failure.Input.Errorf("this server keeps its state in an external datastore (datastore-endpoint), " +
	"of which RKE2 takes no snapshot; back it up, and restore it, with the database's own tools")

func binaryOf(install rke2.Install) string {
	if install == rke2.RPM {
		return rpmBinary
	}
	return tarballBinary
}

// Snapshot runs `rke2 etcd-snapshot save`, copies the result to snapshotDir, and returns the copy's path on the node.
// The path is "" for a server that has no etcd, or has never run.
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
			return h.keepSnapshot(dir, newest)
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
	binary, err := h.Chroot().Resolve(binaryOf(install))
	command := Command{Program: binary, Args: []string{"etcd-snapshot", "save", "--name", name}}
	if err != nil || h.Live() {
		return command, err
	}
	for _, option := range [][2]string{{"--data-dir", s.DataDir}, {"--config", rke2.ConfigFile}, {"--etcd-snapshot-dir", s.SnapshotDir}} {
		if option[1] == "" {
			continue
		}
		inside, err := h.Chroot().Resolve(option[1])
		if err != nil {
			return command, err
		}
		command.Args = append(command.Args, option[0], inside)
	}
	return command, nil
}

// snapshots returns when each snapshot with this prefix was written. RKE2 appends the node's name and the time.
func (h *Host) snapshots(dir, name string) (map[string]time.Time, error) {
	entries, err := h.Chroot().List(dir)
	found := map[string]time.Time{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Size() > 0 && strings.HasPrefix(entry.Name(), name) {
			found[entry.Name()] = info.ModTime()
		}
	}
	return found, err
}

// keepSnapshot copies a snapshot under the same name, since RKE2 recognises a compressed one by its extension.
func (h *Host) keepSnapshot(dir, name string) (string, error) {
	source, err := h.Chroot().Open(dir + "/" + name)
	if err != nil {
		return "", err
	}
	defer source.Close()
	kept := snapshotDir + "/" + name
	return kept, h.Chroot().Write(kept, 0o600, func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
}
