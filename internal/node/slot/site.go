package slot

import (
	"bytes"
	"context"
	"fmt"
	"maps"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/node/firstboot"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/supply"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/store"
)

// supplies are the site file and the secrets with which a root first boots.
type supplies struct {
	site    *site.File
	secrets secretspec.Supplied
	// over is the digest of the node's own site file, or "".
	over store.Digest
}

// judgeWithSupplies chooses a root's site file and secrets, and judges the root with them.
func (m *machine) judgeWithSupplies(ctx context.Context, next *staged, charts map[string]string) (supplies, generation.Verdict, error) {
	s, err := m.chooseSupplies(ctx, next)
	if err != nil {
		return s, generation.Verdict{}, err
	}
	verdict, err := m.judge(ctx, next, &s, charts)
	return s, verdict, err
}

// chooseSupplies decides what the next root gets: what was given now, or else when it was staged, or else the node's own.
func (m *machine) chooseSupplies(ctx context.Context, next *staged) (s supplies, err error) {
	active, err := generation.Active(m.Host)
	if err != nil {
		return s, err
	} else if active != nil {
		s.over = active.SiteDigest
	}
	earlier, again := supply.New(m.disk, next.Hash), m.isStaged(next.verity())
	if again {
		if s.secrets, err = supply.Waiting(m.disk, next.Hash); err != nil {
			return s, err
		}
		if earlier, err = supply.Read(m.disk, next.Hash); err != nil && m.Site == nil {
			return s, err
		}
	}
	s.secrets = supply.Merge(s.secrets, m.Secrets)
	if m.Site != nil {
		if err := firstboot.VerifySite(ctx, m.Host, m.Site, m.Keys); err != nil {
			return s, err
		}
	}
	// The root's site file, or its lack of one, was accepted when the root was staged.
	if again && (m.Site == nil || earlier.Has(m.Site)) && (earlier.Last() != nil || next.Settings.Sites == nil) && !superseded(earlier, active) {
		s.site, err = earlier.File()
		return s, err
	}
	rules := m.hostOptions()
	rules.Site, rules.AllowOlder = m.Site, m.AllowOlder
	if m.Site != nil && earlier.Last() != nil && !m.AllowOlder && m.Site.Name == earlier.Last().Name && !superseded(earlier, active) {
		if err := m.Site.CheckAge(*earlier.Summary(), nil); err != nil {
			return s, fmt.Errorf("the update was staged with a later site file: %w", err)
		}
	}
	s.site, err = generation.ChooseSite(next.Bundle, next.Settings, rules)
	return s, err
}

// superseded reports whether the node's site file has changed since a root was staged, and the root's would undo that.
func superseded(staged *supply.Record, active *generation.Summary) bool {
	own := staged.Last()
	if own == nil || active == nil || active.SiteDigest == staged.Over {
		return false
	}
	return own.Digest == staged.Over || own.Name != active.Site || own.Revision <= active.SiteRevision
}

// keepSupplies stores them for the root's first boot. It must come before any record or boot entry names the root.
func (m *machine) keepSupplies(root store.Digest, s supplies) error {
	if m.DryRun {
		return nil
	}
	if err := supply.SetWaiting(m.disk, root, s.secrets); err != nil || s.site == nil {
		return err
	}
	record := supply.New(m.disk, root)
	record.Over = s.over
	if err := record.Push(s.site, supply.Identity{}); err != nil {
		return err
	}
	return record.Save()
}

// restage gives the staged root other supplies, and records what they may change.
func (m *machine) restage(s supplies, verdict generation.Verdict) error {
	if err := m.keepSupplies(m.Staged.Hash, s); err != nil {
		return err
	}
	m.Staged.Accepted = verdict.Accepted
	return m.save()
}

// differs reports whether s is not what is kept for the root. What cannot be read counts as empty.
func (m *machine) differs(root store.Digest, s supplies) bool {
	record, _ := supply.Read(m.disk, root)
	waiting, _ := supply.Waiting(m.disk, root)
	return !record.Has(s.site) || !maps.EqualFunc(waiting, s.secrets, bytes.Equal)
}

// pruneSupplies removes the site files and the waiting secrets of the roots that the node has given up.
func (m *machine) pruneSupplies() error {
	if m.DryRun {
		return nil
	}
	kept := []store.Digest{m.booted.Root.Hash}
	for _, root := range []*Root{m.Good, m.Previous, m.pending()} {
		if root != nil {
			kept = append(kept, root.Hash)
		}
	}
	if m.Staged != nil {
		kept = append(kept, m.Staged.Hash)
	}
	return supply.Prune(m.disk, kept...)
}

// withSite returns a copy of root that names its site, for printing. One whose record cannot be read names none.
func (m *machine) withSite(root *Root) *Root {
	if root == nil {
		return nil
	}
	named := *root
	if record, _ := supply.Read(m.disk, root.Hash); named.Site == nil {
		named.Site = record.Summary()
	}
	return &named
}
