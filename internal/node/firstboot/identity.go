package firstboot

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/supply"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const remedy = "run `bundler-node first-boot --node NAME --token-file FILE` on it as root, or flash its disk again with those flags"

func (m *machine) identify(ctx context.Context) (inventory.Identity, error) {
	listed, name := m.Bundle.Cluster, m.identity().Node
	byMAC := slices.ContainsFunc(listed.Nodes, func(n inventory.Node) bool { return n.MAC != "" })
	if name == "" && byMAC && !m.provisioned() {
		m.await(ctx, portWait, "a network port that cluster.nodes lists", func() bool {
			macs := m.Host.Facts().MACs
			return slices.ContainsFunc(listed.Nodes, func(n inventory.Node) bool { return slices.Contains(macs, n.MAC) })
		})
	}
	facts := factsOf(m.Host)
	id, err := listed.Identify(name, m.identity().Role, m.Bundle.RKE2.Role, facts)
	if err != nil && m.site != nil {
		err = fmt.Errorf("site %s: %w", m.site.Name, err)
	}
	if err != nil && m.provisioned() && m.asksForChange() {
		return id, err
	} else if err != nil {
		return id, failure.Input.Errorf("this node cannot be identified, so RKE2 is not started: %w\n%s", err, remedy)
	}
	if !id.Listed && len(listed.Nodes) > 0 {
		m.Warnf("cluster.nodes does not list this machine, whose MACs are %s", cmp.Or(strings.Join(facts.MACs, ", "), "none"))
	}
	return id, ctx.Err()
}

func factsOf(h *host.Host) inventory.Facts {
	facts := h.Facts()
	// Use only /etc/hostname: the kernel's host name is the base's default, the same on every node. The stored name still
	// identifies a node whose network card was replaced.
	facts.Hostname = h.Hostname()
	return facts
}

func storedIdentity(disk *rootdir.Chroot) supply.Identity {
	return supply.Identity{Node: disk.Text(nameFile), Role: rke2.Role(disk.Text(roleFile))}
}

func (m *machine) storeIdentity(id supply.Identity) (err error) {
	for name, text := range map[string]string{nameFile: id.Node, roleFile: string(id.Role)} {
		switch {
		case m.disk.Text(name) == text:
		case text == "":
			err = m.disk.Remove(name)
		default:
			_, err = m.write(name, 0o644, text+"\n")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
