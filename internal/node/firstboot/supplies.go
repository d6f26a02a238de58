package firstboot

import (
	"errors"
	"io/fs"
	"os"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/supply"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

// takeSupplies reads the site file and the secrets that flash wrote, and moves the secrets to the data partition. If the
// ESP cannot be read, it only warns, since the node may have both already. A node that lacks them is refused later.
func (m *machine) takeSupplies() error {
	booted, err := ReadBooted(m.disk)
	if err != nil || m.Bundle.Sites == nil && len(m.Bundle.Secrets) == 0 {
		return nil //nolint:nilerr // takePersonal has reported it
	}
	m.esp = booted.Devices[bootspec.ESP]
	if m.supplies, err = readSupplies(m.disk, m.esp); err != nil {
		// A disk that got its sites or secrets from an update has no such file.
		if !errors.Is(err, fs.ErrNotExist) {
			m.Warnf("%s on the ESP cannot be read: %v", bootspec.SuppliesFile, err)
		}
		return nil
	}
	flashed, err := m.supplies.Secrets()
	if err != nil {
		// They are wiped once the node has others. Until then, a later read may succeed.
		m.Warnf("%v", err)
		return nil
	}
	// A node that is set up has these secrets or later ones. They are still on its ESP only if that cannot be written.
	if flashed != nil && !m.provisioned() {
		waiting, err := supply.Waiting(m.disk, m.root)
		if err == nil {
			err = supply.SetWaiting(m.disk, m.root, supply.Merge(flashed, waiting))
		}
		if err != nil {
			return err
		}
	}
	if !m.provisioned() || flashed == nil {
		m.wipeSecrets()
	}
	return nil
}

// waitingSecrets returns the secrets that await this root, unless they were flashed for another site than the node's.
func (m *machine) waitingSecrets() (secretspec.Supplied, error) {
	if m.supplies != nil && m.site != nil && !m.provisioned() {
		if flashed, _ := m.supplies.Site(); flashed != nil && flashed.Name != m.site.Name {
			return nil, nil
		}
	}
	return supply.Waiting(m.disk, m.root)
}

func readSupplies(disk *rootdir.Chroot, esp string) (diskfile.Supplies, error) {
	volume, err := disk.Open(esp)
	if err != nil {
		return nil, err
	}
	defer volume.Close()
	return diskfile.ReadSupplies(volume)
}

// wipeSecrets is tried once in a run. A failure is only a warning: the node works, and the next boot tries again.
func (m *machine) wipeSecrets() {
	if m.wiped || !m.supplies.HasSecrets() {
		return
	}
	m.wiped = true
	volume, err := m.disk.OpenDevice(m.esp, os.O_RDWR)
	if err == nil {
		err = errors.Join(m.supplies.WipeSecrets(volume), volume.Close())
	}
	if err != nil {
		m.Warnf("the secrets are still in %s on the ESP: %v", bootspec.SuppliesFile, err)
	}
}
