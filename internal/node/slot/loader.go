package slot

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/efivar"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// UpdateLoader brings the boot loader on the ESP up to date with the running root's, if that root is marked good.
//
// No boot counter guards the loader itself. So a new one is first only a candidate, which the next boot starts through
// BootNext, and it replaces the old one once it has booted this machine. Any step may be interrupted, and the call at
// the next boot carries on.
func UpdateLoader(ctx context.Context, o Options) error {
	m, err := openMachine(ctx, o)
	if err != nil {
		return err
	}
	own, err := m.disk.ReadFile(bootspec.LoaderFile)
	if rootdir.Absent(err) {
		return nil
	} else if err != nil {
		return err
	}
	// At most boots there is nothing to do, which is found without the lock.
	installed, candidates, err := m.readLoaders()
	if err != nil || len(candidates) == 0 && m.chooseLoader(installed, own) == keepLoader {
		return err
	}
	return withMachine(ctx, o, func(m *machine) error {
		if m.onTrial() || m.pending() != nil {
			return nil
		}
		return m.updateLoader(own)
	})
}

// readLoader returns nothing for a file that is missing or that the drive cannot read, since neither would boot.
func readLoader(esp *fat.Contents, name string) (loader, error) {
	stored, err := esp.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO) {
		return nil, nil
	}
	return stored, err
}

// readLoaders returns the installed loader and the paths of the candidates.
func (m *machine) readLoaders() (installed loader, candidates []string, err error) {
	err = m.surveyESP(func(esp *fat.Contents) error {
		if installed, err = readLoader(esp, uki.LoaderPath(m.release.Arch)); err != nil {
			return err
		}
		dir := path.Dir(candidatePrefix)
		names, err := esp.List(dir)
		for _, name := range names {
			if strings.HasPrefix(dir+"/"+name, candidatePrefix) {
				candidates = append(candidates, dir+"/"+name)
			}
		}
		return err
	})
	return installed, candidates, err
}

func (m *machine) chooseLoader(installed, own loader) loaderChoice {
	kind, _ := failure.KindOf(m.checkFirmware(installed))
	return chooseLoader(installed, own, kind == failure.Verification)
}

func (m *machine) updateLoader(own loader) error {
	top, err := m.disk.Resolve("/")
	if err != nil {
		return err
	}
	firmware := efivar.Store(top)
	if err := m.promote(firmware); err != nil {
		return err
	}
	installed, candidates, err := m.readLoaders()
	if err != nil {
		return err
	}
	choice := m.chooseLoader(installed, own)
	if choice == tryLoader {
		candidates = slices.DeleteFunc(candidates, func(name string) bool { return name == own.candidatePath() })
	}
	if err := m.dropCandidates(firmware, candidates); err != nil {
		return err
	}
	switch choice {
	case installLoader:
		return m.installLoader(own)
	case tryLoader:
		return m.tryLoader(firmware, own)
	}
	return nil
}

// admitLoader refuses a loader that Secure Boot would.
func (m *machine) admitLoader(next loader) error {
	err := m.checkFirmware(next)
	if kind, _ := failure.KindOf(err); kind == failure.Verification {
		return failure.Verification.Errorf("Secure Boot would reject systemd-boot %s; upgrade to a build whose loader the firmware's db allows and its dbx does not revoke", next.version())
	}
	return err
}

func (m *machine) installLoader(next loader) error {
	if err := m.admitLoader(next); err != nil {
		return err
	}
	err := m.editESP(func(esp *fat.Editor) error { return m.putLoader(esp, uki.LoaderPath(m.release.Arch), next) })
	if err == nil {
		m.Stepf("The boot loader is now systemd-boot %s", next.version())
	}
	return err
}

// putLoader makes a file on the ESP hold content. At no time does the file hold a part of it.
func (m *machine) putLoader(esp *fat.Editor, name string, content loader) error {
	uncache := func() error { return m.withPartition(bootspec.ESP, os.O_RDONLY, device.uncache) }
	if stored, err := readLoader(esp.Contents, name); err != nil || bytes.Equal(stored, content) {
		return err
	}
	err := esp.Replace(name, content, uncache)
	if errors.Is(err, fs.ErrNotExist) {
		return esp.Create(name, content)
	}
	return err
}
