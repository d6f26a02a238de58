package firstboot

import (
	"cmp"
	"context"
	"fmt"
	"path"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/artifact/tailor"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/supply"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

const siteRemedy = "run `bundler-node first-boot --site FILE --secrets DIR` on it as root, or flash its disk again with those flags"

// RootID returns the ID under which package supply keeps the running root's site file. That is the root's hash or, for
// a root that has not booted, the digest of its bundle.
func RootID(disk *rootdir.Chroot, bundle store.Digest) store.Digest {
	booted, _ := ReadBooted(disk)
	return cmp.Or(booted.Root.Hash, bundle)
}

// TrustedKeys returns the keys in the running root.
func TrustedKeys(ctx context.Context, disk *rootdir.Chroot) (keys []*sign.PublicKey, err error) {
	files, err := disk.List(bootspec.KeysDir)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		name, err := disk.Resolve(path.Join(bootspec.KeysDir, file.Name()))
		if err != nil {
			return nil, err
		}
		key, err := sign.LoadPublicKey(ctx, name)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, failure.Input.Errorf("this root holds no keys for updates or site files; name the publisher's public key with --key")
	}
	return keys, nil
}

// VerifySite verifies a site file with keys or, if there are none, with the running root's.
func VerifySite(ctx context.Context, h *host.Host, file *site.File, keys []*sign.PublicKey) (err error) {
	if len(keys) == 0 {
		if keys, err = TrustedKeys(ctx, h.Chroot()); err != nil {
			return err
		}
	}
	_, err = file.Verify(keys)
	return err
}

// tailorBundle chooses the site file of this run, and lays it over the root's bundle.
func (m *machine) tailorBundle(ctx context.Context) (err error) {
	if m.record, err = supply.Read(m.disk, m.root); err != nil {
		// The active generation has a copy of the site file, which will do if it was made from this root's bundle.
		if active, _ := generation.Active(m.Host); m.Site == nil && (active == nil || active.Digest != m.Digest) {
			return err
		}
		m.Warnf("%v", err)
	}
	if m.GoBack {
		if !m.record.CanRollBack() {
			return failure.Input.Errorf("this root has had no earlier site file")
		}
		m.record.RollBack()
	}
	m.stored = storedIdentity(m.disk)
	if last := m.record.Last(); last != nil && m.record.Unfinished != "" {
		m.stored = last.Identity
	}
	if m.site, err = m.chooseSite(ctx); err != nil {
		return err
	}
	if m.site == nil && m.Bundle.Sites != nil {
		return failure.Input.Errorf("the profile %s has sites, and this node has no site file, so RKE2 is not started; %s", m.Bundle.Name, siteRemedy)
	}
	m.Bundle, err = tailor.Config(m.Bundle, m.site)
	return err
}

// chooseSite prefers a given or staged file, then this root's, then the active generation's, and last the flashed one.
func (m *machine) chooseSite(ctx context.Context) (*site.File, error) {
	rules := generation.Options{Host: m.Host, Site: m.Site, Reconfigure: m.Reconfigure, AllowOlder: m.AllowOlder}
	switch {
	case m.Site != nil:
		if err := VerifySite(ctx, m.Host, m.Site, m.Keys); err != nil {
			return nil, err
		}
		return generation.ChooseSite(m.Digest, m.Bundle, rules)
	case m.Bundle.Sites == nil:
		return nil, nil
	case m.Staged != nil:
		return m.Staged, nil
	case m.record.Last() != nil:
		return m.record.File()
	}
	if kept, err := generation.ChooseSite(m.Digest, m.Bundle, rules); kept != nil || err != nil {
		return kept, err
	}
	flashed, err := m.flashedSite(ctx)
	if err != nil {
		return nil, fmt.Errorf("the site file that this disk was flashed with is refused, so RKE2 is not started: %w\n%s", err, siteRemedy)
	}
	return flashed, nil
}

func (m *machine) flashedSite(ctx context.Context) (*site.File, error) {
	if m.supplies == nil {
		return nil, nil
	}
	file, err := m.supplies.Site()
	if file == nil {
		return nil, err
	}
	if err := VerifySite(ctx, m.Host, file, nil); err != nil {
		return nil, err
	}
	return file, file.Suits(m.Bundle)
}

// identity is the name and role that the node has once this run is over.
func (m *machine) identity() supply.Identity {
	return supply.Identity{Node: cmp.Or(m.Node, m.stored.Node), Role: cmp.Or(m.Role, m.stored.Role)}
}

// commitSite records a change of the site file that has passed its checks. From then on, any boot finishes the change.
func (m *machine) commitSite(secrets secretspec.Supplied) error {
	if !m.record.Has(m.site) {
		if err := supply.SetWaiting(m.disk, m.root, secrets); err != nil {
			return err
		}
		if last := m.record.Last(); last != nil {
			last.Identity = m.stored
		}
		if err := m.record.Push(m.site, m.identity()); err != nil {
			return err
		}
		m.record.Unfinished = supply.Renewal
	}
	if m.record.Unfinished == "" {
		return nil
	}
	return m.record.Save()
}

// finishSite records that the node runs with its site file.
func (m *machine) finishSite() error {
	if m.site == nil {
		return nil
	}
	if !m.record.Has(m.site) {
		if err := m.record.Push(m.site, m.identity()); err != nil {
			return err
		}
	}
	m.record.Unfinished = ""
	return m.record.Save()
}
