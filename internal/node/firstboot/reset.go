package firstboot

import (
	"context"
	"errors"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/internal/node/supply"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const (
	resetFile = bootspec.DataDir + "/" + bootspec.ResetDone
	// leftClusterFile records bootspec.Reset.Cluster, until the server has been told to join or to start a cluster.
	leftClusterFile = "/etc/bundler/left-cluster"
)

// readReset returns what the node has kept through a reset, or nil if there is nothing to restore.
func (m *machine) readReset() (kept *bootspec.Reset, _ error) {
	file := nodestate.File{
		Path: resetFile, Version: bootspec.Version,
		IfNewer: "boot the root that reset this node", IfDamaged: "delete it, and run `bundler-node first-boot`, with --join if this server's cluster still runs",
	}
	err := file.Read(m.disk, &kept, func() bool { return kept != nil })
	return kept, err
}

// finishReset restores what the node has kept through a reset. openConsole has restored its password.
func (m *machine) finishReset() error {
	kept, err := m.readReset()
	if kept == nil || err != nil {
		return err
	}
	if kept.Cluster {
		if _, err := m.write(leftClusterFile, 0o644, "yes\n"); err != nil {
			return err
		}
	}
	if kept.Site != "" {
		file, err := site.Decode([]byte(kept.Site))
		record := supply.New(m.disk, m.root)
		if err == nil {
			err = record.Push(file, supply.Identity{})
		}
		if err == nil {
			err = record.Save()
		}
		if err != nil {
			return err
		}
	}
	return m.disk.Remove(resetFile)
}

// LeftCluster reports whether the node was reset as a server, and has neither joined a cluster nor started one since.
func LeftCluster(disk *rootdir.Chroot) bool { return disk.Has(leftClusterFile) }

// checkLeftCluster holds back a server that was reset and would start a cluster. It cannot tell that its cluster is gone just because no
// server answers, since they may be down or cut off.
func (m *machine) checkLeftCluster(id inventory.Identity) error {
	joins := id.Config(m.Bundle.RKE2.Config[id.Role], false).Last("server") != ""
	if id.Role != rke2.Server || joins || m.Start != "" || !LeftCluster(m.disk) {
		return nil
	}
	return errors.New("this server was reset, and its cluster may still run, so RKE2 is not started. To rejoin, delete this Node there and run " +
		"`bundler-node first-boot --join --token-file FILE`. To begin with an empty cluster, run `bundler-node first-boot --new-cluster`")
}

// forgetLeftCluster comes once the node's own settings say whether it joins.
func (m *machine) forgetLeftCluster() error {
	if !LeftCluster(m.disk) {
		return nil
	}
	return m.disk.Remove(leftClusterFile)
}

// FlashedSite returns the site file that a new node would take from the ESP, or nil if there is none that the running
// root accepts. needed is false if that root has no sites.
func FlashedSite(ctx context.Context, h *host.Host) (file *site.File, needed bool, err error) {
	m := &machine{Options: Options{Host: h}, disk: h.Chroot()}
	if m.Settings, err = readSettings(m.disk); err != nil || m.Bundle.Sites == nil {
		return nil, false, err
	}
	booted, err := ReadBooted(m.disk)
	if err != nil {
		return nil, true, err
	}
	m.esp = booted.Devices[bootspec.ESP]
	if m.readSupplies() == nil {
		if file, err := m.flashedSite(ctx); err == nil {
			return file, true, nil
		}
	}
	return nil, true, ctx.Err()
}
