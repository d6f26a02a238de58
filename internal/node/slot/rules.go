package slot

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/tailor"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/secureboot"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/node/firstboot"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/secrets"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

func (m *machine) checkSignature(ctx context.Context, u *update.Update) (err error) {
	keys := m.Keys
	if len(keys) == 0 {
		if keys, err = firstboot.TrustedKeys(ctx, m.disk); err != nil {
			return err
		}
	}
	if _, err = oci.VerifySignature(ctx, u.Source, u.Root, keys); err != nil && len(m.Keys) == 0 {
		err = fmt.Errorf("%w\nthis root trusts the keys in %s; sign the update with one of them", err, bootspec.KeysDir)
	}
	return err
}

// checkSettled refuses to overwrite the idle slot while the node may need it.
func (m *machine) checkSettled(next *staged) error {
	switch {
	case m.entryOf(m.booted.Root) == nil:
		return failure.Input.Errorf("the ESP of %s has no entry for the running root, so the node would have nothing to fall back to; boot it from its own disk", m.booted.Disk)
	case m.Move != nil && (m.Move.Back || m.Move.Reason != ""):
		return failure.Input.Errorf("this node goes back to %s at its next boot; reboot it first", m.pending())
	case next.is(m.booted.Root):
		return failure.Input.Errorf("this node runs that update already, and goes on to %s at its next boot; to cancel that, use rollback", m.pending())
	case m.onTrial():
		return failure.Input.Errorf("the running root is still on trial; wait for it with `bundler-node health --wait 30m`, or give it up with rollback")
	}
	return nil
}

// checkAge refuses an update that is older than the running root, or that has already failed a trial.
func (m *machine) checkAge(next *staged) error {
	if !m.Retry && slices.Contains(m.Refused, next.Hash) && !m.isStaged(next.verity()) {
		why := ""
		if m.Fallback != nil && m.Fallback.From.is(next.verity()) {
			why = " (" + m.Fallback.Reason + ")"
		}
		return failure.Input.Errorf("this node has tried this update, and fell back%s; to try it again, pass --retry", why)
	}
	if m.AllowOlder || m.isStaged(next.verity()) || m.lost(next.verity()) {
		return nil
	}
	return m.History.CheckAge("update", m.running().release(), next.release())
}

func (m *machine) checkRoom(next *staged) error {
	err := m.withPartition(next.Slot, os.O_RDONLY, func(slot device) error {
		if size := verity.Size(next.Blocks); size > slot.size {
			return failure.Input.Errorf("the update's root takes %s, and this node's slot has %s; make the root smaller, or flash a disk with a larger os.rootSize",
				bytesize.Size(size), bytesize.Size(slot.size))
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = m.surveyESP(func(esp *fat.Contents) error {
		free := esp.Free()
		for _, e := range m.entries {
			if e.Root != m.booted.Root {
				free += e.Size
			}
		}
		if m.spare != nil {
			free += m.spare.Size
		}
		if next.Image.Size > free {
			return failure.Input.Errorf("the update's kernel image takes %s, and %s has room for %s; list fewer modules in os.modules, or flash the disk again",
				bytesize.Size(next.Image.Size), bootspec.ESP, bytesize.Size(free))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return m.Host.CheckSpace(map[string]int64{recordDir: next.Image.Size})
}

// checkFirmware refuses an image that Secure Boot would, since the firmware may then not try the next entry.
func (m *machine) checkFirmware(image []byte) error {
	variables, err := m.disk.Resolve("/sys/firmware/efi/efivars")
	if err != nil {
		return err
	}
	return secureboot.Admits(os.DirFS(variables), image)
}

// judge checks the update against the rules of a host's apply. charts is as in generation.Upgrade.
func (m *machine) judge(ctx context.Context, next *staged, s *supplies, charts map[string]string) (generation.Verdict, error) {
	config, err := tailor.Config(next.Settings, s.site)
	if err != nil {
		return generation.Verdict{}, err
	}
	id, err := firstboot.IdentityIn(&config, m.Host)
	if err != nil {
		return generation.Verdict{}, fmt.Errorf("the update cannot identify this node: %w", err)
	}
	if err := firstboot.CheckNetwork(id, m.Host); err != nil {
		return generation.Verdict{}, err
	}
	upgrade := generation.Upgrade{Carried: generation.Carried{Digest: next.Bundle, Config: config, Site: s.site, Identity: id}, Charts: charts, Accepted: next.Accepted}
	for _, template := range next.Templates {
		upgrade.Templates = append(upgrade.Templates, generation.Template(template))
	}
	// An update from the first release does not list its drop-ins, so assume that they do not change.
	if next.DropIns != nil {
		upgrade.DropIns = map[string]string{}
		for _, name := range m.release.DropIns {
			upgrade.DropIns[name] = ""
		}
	}
	for _, dropIn := range next.DropIns {
		if dropIn.Role == "" || dropIn.Role == id.Role {
			upgrade.DropIns[dropIn.Path] = dropIn.Text
		}
	}
	o := m.hostOptions()
	s.secrets = secrets.Hashed(m.disk, config.Secrets, s.secrets)
	// The root's first boot gets only those for the node's role, although all that were given are checked.
	o.Secrets, s.secrets = s.secrets, s.secrets.For(config.Secrets, id.Role)
	return generation.JudgeUpgrade(ctx, upgrade, m.lastRan().Snapshot, o)
}
