// Package installer is an ISO's /init: it writes the disk image on the ISO to the drive that os.install selects.
package installer

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/disk/flash"
	"github.com/bundler/bundler/internal/disk/qcow2"
	"github.com/bundler/bundler/internal/node/initrd"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Installer holds the state of one installation.
type Installer struct {
	// Top contains sys and dev, and is / on a real machine.
	Top string
	// Scan loads drivers, and reports whether it saw new devices.
	Scan  func() bool
	Now   func() time.Time
	Sleep func(time.Duration)
	// Say prints a message on the consoles.
	Say func(format string, args ...any)

	plan bootspec.Plan
	id   string
	// disks is the result of the last scan, and changed is when that result last changed.
	disks   []initrd.Disk
	changed time.Time
}

// Outcome is what the machine is to do next.
type Outcome int

// The outcomes. Except after Stop, the firmware has been told to boot the node.
const (
	Stop Outcome = iota
	Reboot
	PowerOff
	// Kept means that the disk already held a node, which is to be booted.
	Kept
)

// Run installs as planFile, the content of bootspec.PlanFile, says. If no disk can be chosen, the error lists them all.
func (in *Installer) Run(ctx context.Context, planFile []byte) (_ Outcome, err error) {
	if in.plan, err = bootspec.DecodePlan(planFile); err != nil {
		return Stop, err
	}
	in.id = bootspec.MediumID(planFile)
	in.Say("this is the installer of %s; looking for disks", in.plan.Name)
	c := in.await()
	if c.err != nil {
		return Stop, c.refusal()
	}
	in.Say("%s", strings.Join(c.report, "\n"))
	if c.keep {
		in.Say("%s is left as it is, and will be started; remove the installer's medium", c.target.Device)
		if c.target.holds == otherNode {
			in.Say("to replace that node, add node to os.install.wipe")
		}
		in.addBootEntry(c.target.Drive, c.target.esp)
		return Kept, nil
	}
	if err := in.install(ctx, c); err != nil {
		return Stop, err
	}
	if in.plan.Rule.PowerOff {
		return PowerOff, nil
	}
	return Reboot, nil
}

func (c choice) refusal() error {
	return fmt.Errorf("%w\n%s", c.err, strings.Join(append(c.report, "nothing was written"), "\n"))
}

func (in *Installer) install(ctx context.Context, c choice) error {
	file, err := c.medium.Open(in.Top)
	if err != nil {
		return err
	}
	defer file.Close()
	payload := in.plan.Payload
	verified, err := diskfile.OpenSpan(ctx, diskfile.Span{File: file, Offset: payload.Offset, Size: payload.Size}, payload.Digest, in.progress("checking "+c.medium.Device))
	if err != nil {
		return fmt.Errorf("%w\nnothing was written", err)
	}
	raw, err := qcow2.Open(verified)
	if err != nil {
		return err
	}
	image, err := flash.ReadImage(raw, raw.Size())
	if err != nil {
		return err
	}
	as, err := c.medium.handOver(image)
	if err != nil {
		return err
	}
	// Verifying a remote medium can take long enough for the disks to change, so choose again.
	again := in.await()
	if again.err == nil && (again.keep || again.target.Drive != c.target.Drive) {
		again.err = errors.New("the disks changed while the medium was checked; restart the machine")
	}
	if again.err != nil {
		return again.refusal()
	}
	written, err := in.write(ctx, c.target.Device, image)
	if err != nil {
		return err
	}
	in.addBootEntry(c.target.Drive, image.Table.Partitions[bootspec.ESP])
	in.Say("installed %s on %s%s, and read back %s; remove the installer's medium", in.plan.Name, c.target.Device, as, bytesize.Size(written))
	return nil
}

// handOver gives the image what flash put on the medium, and returns the words that say which node it becomes.
func (medium content) handOver(image *flash.Image) (as string, err error) {
	if medium.personal.Node != "" {
		as = " as " + medium.personal.Node
	}
	if err := image.Personalise(medium.personal); err != nil || medium.supplies == nil {
		return as, err
	}
	contents, err := diskfile.ReadContents(image.ESP())
	if err != nil {
		return "", err
	}
	// inspect has read the site file once, without an error.
	if file, _ := medium.supplies.Site(); file != nil {
		as += " at the site " + file.Name
	} else if contents.NeedsSite() {
		as = " as a spare, which starts RKE2 only once `bundler-node first-boot` is given a site file"
	}
	return as, image.Supply(medium.supplies, medium.supplies.HasSecrets())
}

func (in *Installer) write(ctx context.Context, device string, image *flash.Image) (int64, error) {
	target, err := flash.Open(filepath.Join(in.Top, device))
	if err != nil {
		return 0, err
	}
	defer target.Close()
	stages := map[flash.Stage]diskfile.Progress{flash.Writing: in.progress("writing " + device), flash.ReadingBack: in.progress("reading back " + device)}
	return target.Flash(ctx, image, func(stage flash.Stage, done, total int64) { stages[stage](done, total) })
}

// progress prints a line at the start and after every ten percent.
func (in *Installer) progress(what string) diskfile.Progress {
	said := int64(-1)
	return func(done, total int64) {
		if tenths := done * 10 / total; tenths > said {
			said = tenths
			in.Say("%s: %d%% of %s", what, 10*tenths, bytesize.Size(total))
		}
	}
}
