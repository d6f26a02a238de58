package installer

import (
	"bytes"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/dev/drivetest"
	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/flash"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

func TestAStickHandsOnItsSiteAndSecretsUnlessTheyAreDamaged(t *testing.T) {
	t.Parallel()
	m := newMachine(t, bootspec.Rule{}, flashtest.Options{Edit: flashtest.WithSites})
	disk, stick := m.plug("sda", drivetest.OnSATA, diskSize), m.plug("sdb", drivetest.OnUSB, diskSize)
	supplies := ocitest.Must(diskfile.NewSupplies(flashtest.Site(t, ocitest.NewSigner(t), "berlin", 1), flashtest.Secrets()))
	write := func(data []byte) {
		image := ocitest.Must(flash.ReadInstaller(m.cd, ocitest.Must(m.cd.Stat()).Size()))
		check(t, image.Supply(data, true))
		m.flash(stick, image)
	}
	write(supplies)
	m.expect(Stop, "", "/dev/sdb and /dev/sr0 hold this installer with different")
	m.unplug("sr0")
	for _, text := range []string{"berlin", "licence-content"} {
		write(bytes.Replace(supplies, []byte(text), []byte(strings.ToUpper(text)), 1))
		m.expect(Stop, "", "the medium /dev/sdb is damaged")
	}
	write(supplies)
	m.expect(Reboot, "sda", "on /dev/sda at the site berlin")
	if got, err := diskfile.ReadSupplies(m.table.Partitions[bootspec.ESP].Reader(disk)); !bytes.Equal(got, supplies) || strings.Contains(m.said, "-content") {
		t.Error("the drive has other supplies than the stick, or the console shows a secret", err, m.said)
	}
}

func TestAnISOThatWasNotFlashedForASiteSaysThatItInstallsASpare(t *testing.T) {
	t.Parallel()
	m := newMachine(t, bootspec.Rule{}, flashtest.Options{Edit: flashtest.WithSites})
	m.plug("sda", drivetest.OnSATA, diskSize)
	m.expect(Reboot, "sda", "on /dev/sda as a spare")
}
