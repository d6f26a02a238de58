package slot

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/node/efivar"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/store"
)

const (
	// A candidate is a loader on the ESP that the firmware is asked to start once.
	candidatePrefix = "/bundler/loader-"
	candidateTitle  = "bundler: new loader"
	// candidateTries is 2, so that a power cut or one boot of an older root does not fail a good loader.
	candidateTries = 2
	candidateFile  = recordDir + "/loader.json"
)

// candidatePath has the loader's digest in it, so that the path which the firmware started proves which loader ran.
func (l loader) candidatePath() string {
	return candidatePrefix + store.BlobOf(l).Digest.Short() + ".efi"
}

// promote installs the candidate that started this boot, if one did.
func (m *machine) promote(firmware efivar.Store) error {
	started := strings.ToLower(strings.ReplaceAll(firmware.Text("LoaderImageIdentifier"), `\`, "/"))
	installed, candidates, err := m.readLoaders()
	if err != nil || !slices.Contains(candidates, started) {
		return err
	}
	var proven loader
	err = m.surveyESP(func(esp *fat.Contents) (err error) {
		proven, err = esp.ReadFile(started)
		return err
	})
	if err != nil || proven.candidatePath() != started || bytes.Equal(proven, installed) {
		return err
	}
	return m.installLoader(proven)
}

// dropCandidates removes the files last, since they are what makes a later boot finish this.
func (m *machine) dropCandidates(firmware efivar.Store, candidates []string) error {
	if len(candidates) == 0 {
		return nil
	}
	if err := firmware.Forget(candidateTitle); err != nil {
		return fmt.Errorf("removing the firmware's boot entry %q: %w", candidateTitle, err)
	}
	// A loader that is needed again, as after a rollback, gets new tries.
	if err := m.disk.Remove(candidateFile); err != nil {
		return err
	}
	return m.editESP(func(esp *fat.Editor) error {
		for _, name := range candidates {
			if err := esp.Remove(name); err != nil {
				return err
			}
		}
		return nil
	})
}

// tryLoader makes next a candidate for the next boot.
func (m *machine) tryLoader(firmware efivar.Store, next loader) error {
	if err := m.admitLoader(next); err != nil {
		return err
	}
	if firmware.NextIsNot(candidateTitle) {
		m.Stepf("systemd-boot %s is tried later, since somebody has chosen what the next boot starts", next.version())
		return nil
	}
	name := next.candidatePath()
	if err := m.editESP(func(esp *fat.Editor) error { return m.putLoader(esp, name, next) }); err != nil {
		return err
	}
	byHand := fmt.Sprintf("to install it, boot the file %s once from the firmware's menu", strings.ReplaceAll(name, "/", `\`))
	switch allowed, err := m.countTry(next); {
	case err != nil:
		return err
	case !allowed:
		return errors.Join(
			fmt.Errorf("systemd-boot %s has not started this machine in %d tries, so either it fails on this firmware or the firmware ignores BootNext; %s", next.version(), candidateTries, byHand),
			firmware.Forget(candidateTitle))
	}
	table, err := m.readTable()
	if err != nil {
		return err
	}
	entry := efivar.Entry{Title: candidateTitle, ESP: table.Partitions[bootspec.ESP], SectorSize: table.SectorSize, Path: name}
	if err := firmware.BootOnce(entry); err != nil {
		return fmt.Errorf("the firmware took no boot entry to try systemd-boot %s: %w; %s", next.version(), err, byHand)
	}
	m.Stepf("The next boot tries systemd-boot %s, which replaces the boot loader if it works", next.version())
	return nil
}

// countTry records that this boot asks for a try of a loader, unless earlier boots have used up its tries.
func (m *machine) countTry(next loader) (allowed bool, _ error) {
	var tries struct {
		Version int          `json:"version"`
		Loader  store.Digest `json:"loader"`
		Boots   []string     `json:"boots"`
	}
	file := nodestate.File{Path: candidateFile, Version: 1, IfNewer: "remove it", IfDamaged: "remove it"}
	if err := file.Read(m.disk, &tries, func() bool { return tries.Loader != "" }); err != nil {
		return false, err
	}
	if digest := store.BlobOf(next).Digest; tries.Loader != digest {
		tries.Version, tries.Loader, tries.Boots = file.Version, digest, nil
	}
	if id := m.Host.BootID(); !slices.Contains(tries.Boots, id) {
		if len(tries.Boots) >= candidateTries {
			return false, nil
		}
		tries.Boots = append(tries.Boots, id)
	}
	return true, file.Write(m.disk, tries)
}

func (m *machine) readTable() (*gpt.Table, error) {
	drive, err := m.disk.OpenDevice(m.booted.Disk, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer drive.Close()
	size, err := drive.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	return gpt.Read(drive, size)
}
