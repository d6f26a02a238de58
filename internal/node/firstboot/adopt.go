package firstboot

import (
	"context"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/supply"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// arrive handles a change of root, and takes what flash left on the ESP.
func (m *machine) arrive(ctx context.Context) error {
	if m.StageOnly && (m.Node != "" || m.Role != "" || m.Token != nil || !m.provisioned()) {
		return failure.Input.Errorf("a disk stages only a site file and secrets, and only once it has become a node; leave out --stage")
	}
	if m.DryRun || m.StageOnly {
		return nil
	}
	if err := m.finishReset(ctx); err != nil {
		return err
	}
	// A change of root may have to copy or restore etcd, so it waits for the volumes.
	if m.mountVolumes(ctx) && m.Arrive != nil {
		if err := m.Arrive(ctx); err != nil {
			m.stayReachable(ctx)
			return err
		}
	}
	if err := m.takePersonal(ctx); err != nil {
		return err
	}
	return m.takeSupplies()
}

// prepare works out the node's site and identity, and changes nothing.
func (m *machine) prepare(ctx context.Context) (c generation.Carried, o generation.Options, err error) {
	if m.Start == "" && !m.provisioned() && m.disk.Text(joinFile) != "" {
		m.Start = generation.Join
	}
	if err := m.tailorBundle(ctx); err != nil {
		return c, o, err
	}
	c = generation.Carried{
		Digest: m.Digest, Config: m.Bundle, Baked: m.Baked, Repair: !m.AtBoot || m.lostFiles(ctx),
		Running: !m.AtBoot && !m.NoStart && m.disk.Has(bootspec.ReadyFile),
		Site:    m.site, SiteJudged: m.record.Has(m.site) && !m.GoBack, Back: m.record.Has(m.site) && m.record.Unfinished == supply.Rollback,
	}
	if c.Identity, err = m.identify(ctx); err != nil {
		return c, o, err
	}
	if m.provisioned() && m.asksForChange() && !m.GoBack {
		if err := CheckNetwork(c.Identity, m.Host); err != nil {
			return c, o, err
		}
	}
	waiting, err := m.waitingSecrets()
	return c, generation.Options{
		Host: m.Host, Token: m.Token, Secrets: supply.Merge(waiting.For(m.Bundle.Secrets, c.Identity.Role), m.Secrets), Start: m.Start, Reconfigure: m.Reconfigure,
		DryRun: m.DryRun, StageOnly: m.StageOnly, Peers: m.Peers, Now: m.Now, Stepf: m.Stepf, Warnf: m.Warnf,
	}, err
}

func (m *machine) asksForChange() bool {
	return m.Node != "" || m.Role != "" || m.Site != nil || m.Staged != nil || m.GoBack
}

// adopt makes the machine the node, and then records what it was given.
func (m *machine) adopt(ctx context.Context, carried generation.Carried, o generation.Options) (plan generation.Plan, err error) {
	// The network comes first, so that a person can reach a node that is refused below.
	if err := m.setName(carried.Identity); err != nil {
		return plan, err
	}
	// An unlisted machine may have had no name until this moment, and templates need it.
	if carried.Identity.Name == "" {
		carried.Identity.Hostname = strings.ToLower(m.Host.Hostname())
	}
	if err := m.setNetwork(ctx, carried.Identity); err != nil {
		return plan, err
	}
	if err := m.checkVolumes(); err != nil {
		return plan, err
	}
	if err := m.checkLeftCluster(carried.Identity); err != nil {
		return plan, err
	}
	// The name and role are stored only after this succeeds, so that a refused node can still be given others.
	if plan, err = generation.Adopt(ctx, carried, o); err != nil {
		return plan, err
	}
	if err := m.takePasswordSecret(ctx); err != nil {
		return plan, err
	}
	if err := m.finishVolumes(ctx); err != nil {
		return plan, err
	}
	if err := m.storeIdentity(m.identity()); err != nil {
		return plan, err
	}
	if !carried.Running || !plan.Restart {
		if err := m.finishSite(); err != nil {
			return plan, err
		}
	}
	m.wipeSecrets()
	if err := supply.SetWaiting(m.disk, m.root, nil); err != nil {
		return plan, err
	}
	return plan, supply.Supersede(m.disk, m.Secrets)
}
