package compose

import (
	"context"

	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func (c *composer) firstBoot(context.Context) error {
	network, inventory := c.profile.Network, c.profile.Cluster
	hasInventory := len(inventory.Nodes) > 0 || inventory.Server != "" || c.profile.HasSites()
	cluster := hostunits.Cluster{Provider: network.Provider, PodCIDR: network.PodCIDR, HasInventory: hasInventory}
	add := func(role rke2.Role, file hostunits.File) error {
		return c.generate("the first-boot units", role, file.Path, file.Mode, file.Content)
	}
	for _, file := range hostunits.Files(cluster) {
		if err := add(both, file); err != nil {
			return err
		}
	}
	if err := add(rke2.Server, hostunits.RoleFile(rke2.Server)); err != nil {
		return err
	}
	return add(rke2.Agent, hostunits.RoleFile(rke2.Agent))
}
