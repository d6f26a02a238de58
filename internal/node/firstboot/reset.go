package firstboot

import (
	"context"
	"errors"
	"fmt"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/artifact/tailor"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/internal/node/supply"
	"github.com/bundler/bundler/internal/node/volume"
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
func (m *machine) finishReset(ctx context.Context) error {
	kept, err := m.readReset()
	if kept == nil || err != nil {
		return err
	}
	if kept.Cluster {
		if _, err := m.write(leftClusterFile, 0o644, "yes\n"); err != nil {
			return err
		}
	}
	if err := m.storeIdentity(supply.Identity{Node: kept.Node, Role: kept.Role}); err != nil {
		return err
	}
	if len(kept.Volumes) > 0 {
		if err := volume.SaveKept(ctx, m.volumeOptions()); err != nil {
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

// checkLeftCluster holds back a server that was reset and would start a cluster. It cannot tell that its cluster is gone
// just because no server answers, since they may be down or cut off.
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

// KeepIdentity adds to kept the node's present site file, name and role, wherever the running root would refuse those
// that were flashed. The node would otherwise lose its address, and with that perhaps its only way in. It returns the site
// file that the node has after a reset, or nil.
func KeepIdentity(ctx context.Context, h *host.Host, kept *bootspec.Reset) (file *site.File, err error) {
	m := &machine{Options: Options{Host: h}, disk: h.Chroot()}
	if m.Settings, err = readSettings(m.disk); err != nil {
		return nil, err
	}
	booted, err := ReadBooted(m.disk)
	if err != nil {
		return nil, err
	}
	m.root, m.esp = RootID(m.disk, m.Digest), booted.Devices[bootspec.ESP]
	if file, err = m.keepSite(ctx, kept); err != nil || file == nil && m.Bundle.Sites != nil {
		return nil, err
	}
	config, err := tailor.Config(m.Bundle, file)
	if err != nil {
		return nil, err
	}
	data, err := readPersonal(m.disk, m.esp)
	if err != nil {
		return nil, fmt.Errorf("%s on the ESP cannot be read, so the node would not know its name after a reset: %w; flash the disk again", bootspec.PersonalFile, err)
	}
	flashed, err := bootspec.DecodePersonal(data)
	if err != nil {
		return nil, err
	}
	if _, err := config.Cluster.Identify(flashed.Node, flashed.Role, config.RKE2.Role, inventory.Facts{MACs: h.Facts().MACs}); err != nil {
		// A node that cannot be identified now has no address to lose.
		present, _ := IdentityIn(&config, h)
		kept.Node, kept.Role = present.Name, present.Role
	}
	return file, nil
}

func (m *machine) keepSite(ctx context.Context, kept *bootspec.Reset) (*site.File, error) {
	if m.Bundle.Sites == nil {
		return nil, nil
	}
	var err error
	if m.supplies, err = readSupplies(m.disk, m.esp); err == nil {
		if file, err := m.flashedSite(ctx); file != nil && err == nil {
			return file, nil
		}
	}
	record, err := supply.Read(m.disk, m.root)
	if err != nil || record.Last() == nil {
		return nil, err
	}
	kept.Site = record.Last().Text
	return record.File()
}
