// Package etcd runs a server's member of the cluster's etcd. Members talk plain HTTP, where RKE2's use TLS.
package etcd

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bundler/bundler/e2e/cluster/standin/internal/config"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/process"
)

// Member is the etcd of one server.
type Member struct {
	config.Identity
	// DB is the directory server/db.
	DB string
}

// ClientURL returns where the member at an address serves clients.
func ClientURL(address string) string { return "http://" + address + ":2379" }

func (m Member) peerURL() string { return "http://" + m.Address + ":2380" }

func (m Member) dataDir() string { return filepath.Join(m.DB, "etcd") }

// flagsFile holds the flags with which the member first started. It lies among the data, and is set aside with it.
func (m Member) flagsFile() string { return filepath.Join(m.dataDir(), "config") }

func (m Member) aloneFlags() []string {
	return []string{"--initial-cluster=" + m.Name + "=" + m.peerURL()}
}

// Start runs the member, and waits until it may vote. With no data, it joins
// the cluster of the server at the address peer, or makes a new one if peer is "".
func (m Member) Start(ctx context.Context, release, peer string) error {
	var flags []string
	err := config.ReadJSON(m.flagsFile(), &flags)
	if errors.Is(err, fs.ErrNotExist) {
		flags, err = m.enrol(ctx, peer)
	}
	if err != nil {
		return err
	}
	err = process.Static{Release: release, Argv: append([]string{
		process.Real("etcd"), "--name=" + m.Name, "--data-dir=" + m.dataDir(), "--logger=zap", "--log-level=error",
		"--listen-client-urls=" + ClientURL(m.Address) + "," + ClientURL("127.0.0.1"), "--advertise-client-urls=" + ClientURL(m.Address),
		"--listen-metrics-urls=http://127.0.0.1:2381", "--listen-peer-urls=" + m.peerURL(), "--initial-advertise-peer-urls=" + m.peerURL(),
		// This etcd is too old for an API server to ask how far a watch has come, so it tells unasked.
		"--experimental-watch-progress-notify-interval=5s",
		// These suit a machine that is short of processor time, and a cluster that lives for minutes.
		"--heartbeat-interval=300", "--election-timeout=3000", "--pre-vote", "--unsafe-no-fsync", "--strict-reconfig-check=false",
	}, flags...)}.Ensure(ctx)
	if err != nil {
		return err
	}
	if err := process.Retry(ctx, "etcd", func(ctx context.Context) error { return m.promote(ctx, peer) }); err != nil {
		return err
	}
	return os.RemoveAll(m.resetFlag())
}

func (m Member) enrol(ctx context.Context, peer string) ([]string, error) {
	flags := m.aloneFlags()
	if peer != "" {
		err := process.Retry(ctx, "a place in etcd", func(ctx context.Context) (err error) {
			flags, err = m.join(ctx, peer)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return flags, errors.Join(os.MkdirAll(m.dataDir(), 0o700), config.WriteJSON(m.flagsFile(), flags))
}
