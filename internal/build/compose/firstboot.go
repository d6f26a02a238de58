package compose

import (
	"context"
	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func (n *node) firstBoot(context.Context) error {
	network, inventory := n.profile.Network, n.profile.Cluster
	for _, files := range []struct {
		role rke2.Role
		list []hostunits.File
	}{
		{both, hostunits.Files(hostunits.Cluster{
			Provider: network.Provider, PodCIDR: network.PodCIDR,
			HasInventory: len(inventory.Nodes) > 0 || inventory.Server != "",
		})},
		{rke2.Server, []hostunits.File{hostunits.RoleFile(rke2.Server)}},
		{rke2.Agent, []hostunits.File{hostunits.RoleFile(rke2.Agent)}},
	} {
		for _, file := range files.list {
			if err := n.generate("the first-boot units", files.role, file.Path, file.Mode, file.Content); err != nil {
				return err
			}
		}
	}
	return nil
}
