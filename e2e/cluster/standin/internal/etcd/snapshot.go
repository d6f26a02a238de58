package etcd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/bundler/bundler/e2e/cluster/standin/internal/config"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/process"
)

// resetFlag is there from a reset until the next ordinary start.
func (m Member) resetFlag() string { return filepath.Join(m.DB, "reset-flag") }

// Save writes a snapshot into dir, under a name that starts as given, and returns its path.
func (m Member) Save(ctx context.Context, dir, name string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	path := filepath.Join(dir, fmt.Sprintf("%s-%s-%d", name, m.Name, time.Now().Unix()))
	_, err := process.Run(ctx, process.Real("etcdctl"), "--endpoints="+ClientURL(m.Address), "--command-timeout=1m", "snapshot", "save", path)
	return path, err
}

// Restore makes this the only member of a cluster that holds a snapshot's data. The old data is kept beside it.
func (m Member) Restore(ctx context.Context, snapshot string) error {
	if _, err := os.Stat(m.resetFlag()); err == nil {
		return fmt.Errorf("the cluster has been reset already; start RKE2, or remove %s to reset it again", m.resetFlag())
	}
	if running, err := net.Dial("tcp", "127.0.0.1:2379"); err == nil {
		return errors.Join(errors.New("etcd is still running; run rke2-killall.sh first"), running.Close())
	}
	restored := m.dataDir() + "-restored"
	if err := os.RemoveAll(restored); err != nil {
		return err
	}
	// The token gives the cluster a new ID, so that the members of the old one cannot talk to it.
	now := time.Now().UnixNano()
	_, err := process.Run(ctx, process.Real("etcdctl"), "snapshot", "restore", snapshot, "--data-dir="+restored, "--name="+m.Name,
		"--initial-advertise-peer-urls="+m.peerURL(), m.aloneFlags()[0], fmt.Sprint("--initial-cluster-token=", now))
	if err != nil {
		return err
	}
	if err := os.Rename(m.dataDir(), fmt.Sprint(m.dataDir(), "-old-", now)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Rename(restored, m.dataDir()); err != nil {
		return err
	}
	return errors.Join(config.WriteJSON(m.flagsFile(), m.aloneFlags()), config.Write(m.resetFlag(), nil))
}
