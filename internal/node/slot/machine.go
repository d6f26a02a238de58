package slot

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gofrs/flock"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/firstboot"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/layout"
)

// machine is one command's work on a node.
type machine struct {
	Options
	record
	disk    *rootdir.Chroot
	booted  bootspec.Booted
	release firstboot.Release
	file    nodestate.File
	locked  *flock.Flock
	entries []uki.Installed
	spare   *uki.Installed
}

// withMachine locks the node, reconciles its record with what has booted, and calls do. A dry run takes no lock.
func withMachine(ctx context.Context, o Options, do func(*machine) error) (err error) {
	m, err := openMachine(ctx, o)
	if err != nil {
		return err
	}
	if !o.DryRun {
		if err := m.lock(ctx); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, m.locked.Unlock()) }()
	}
	if err := m.readRecord(); err != nil {
		return err
	}
	if err := m.readEntries(); err != nil {
		return err
	}
	if err := m.settle(ctx); err != nil {
		return err
	}
	err = do(m)
	if ctx.Err() != nil && err != nil && !o.DryRun {
		return failure.Unfinished{Cause: err, Remedy: "the node still boots; run this again to finish, or see `bundler-node status`"}
	}
	return err
}

// change is withMachine for a command that makes a plan. It reboots if that was asked for and would change the root.
func change(ctx context.Context, o Options, do func(*machine) (Plan, error)) (plan Plan, err error) {
	err = withRoot(ctx, o, func(m *machine) (err error) {
		if m.returning() {
			return m.errReturning()
		}
		if plan, err = do(m); err != nil {
			return err
		}
		plan.From, plan.To = *m.withSite(&plan.From), *m.withSite(&plan.To)
		plan.Reboot = m.Reboot && plan.State == Pending
		if !plan.Reboot || m.DryRun {
			return nil
		}
		return m.Host.Reboot(ctx)
	})
	return plan, err
}

func openMachine(ctx context.Context, o Options) (m *machine, err error) {
	quiet := func(string, ...any) {}
	if o.Stepf == nil {
		o.Stepf = quiet
	}
	if o.Warnf == nil {
		o.Warnf = quiet
	}
	m = &machine{Options: o, disk: o.Host.Chroot().WithContext(ctx), file: nodestate.File{
		Path: recordFile, Version: recordVersion,
		IfNewer: "use the bundler-node that last changed this node", IfDamaged: "move it away, which loses the ability to roll back",
	}}
	if m.release, err = firstboot.ReadRelease(m.disk); err != nil {
		return nil, err
	}
	if m.booted, err = firstboot.ReadBooted(m.disk); rootdir.Absent(err) {
		return m, errNotBooted
	}
	return m, err
}

var errNotBooted = failure.Input.Errorf("there is no %s, so this root is not running; run this on the node itself", bootspec.BootedFile)

func (m *machine) hasBooted() bool { return m.booted.Devices != nil }

// lock waits for the lock and does not fail, since first boot and the trial both take it during a boot.
func (m *machine) lock(ctx context.Context) (err error) {
	if !m.disk.Has(recordDir) {
		if err := m.disk.Put(layout.Entry{Path: recordDir, Type: layout.Dir, Mode: 0o700}, nil); err != nil {
			return err
		}
	}
	if m.locked, err = nodestate.TryLock(m.disk, recordDir); err != nil || m.locked.Locked() {
		return err
	}
	m.Stepf("Waiting for another bundler-node, which locks %s", recordDir)
	if _, err := m.locked.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return fmt.Errorf("locking %s: %w", recordDir, err)
	}
	return nil
}

// running describes the booted root: from the record if it is there, or else from its own settings.
func (m *machine) running() Root {
	known := []*Root{m.Good, m.Previous}
	if m.Move != nil {
		known = append(known, &m.Move.To)
	}
	for _, root := range known {
		if root.is(m.booted.Root) {
			found := *root
			// Both slots may hold this root, and the record may name the other.
			found.Slot = m.booted.Slot
			return found
		}
	}
	r := m.release
	return Root{Slot: m.booted.Slot, Hash: m.booted.Root.Hash, Blocks: m.booted.Root.Blocks, Bundle: r.Digest, Name: r.Name, RKE2: r.RKE2, OSVersion: r.OSVersion}
}

func (m *machine) idle() bootspec.Partition { return m.booted.Slot.OtherSlot() }

// onTrial reports whether the running root has yet to be marked good.
func (m *machine) onTrial() bool {
	own := m.entryOf(m.booted.Root)
	return own != nil && own.Standing() == uki.OnTrial && (m.Move == nil || !m.Move.Back)
}

// pending returns the root that the next boot starts, unless that is the running one.
func (m *machine) pending() *Root {
	switch {
	case m.returning():
		return m.Good
	case m.Move == nil:
		return nil
	case !m.Move.To.is(m.booted.Root):
		return &m.Move.To
	case m.Move.Reason != "":
		return m.Good
	}
	return nil
}

func (m *machine) hostOptions() generation.Options {
	return generation.Options{Host: m.Host, StageOnly: m.StageOnly, Peers: m.Peers, Reconfigure: m.Reconfigure, WayBack: m.WayBack, Stepf: m.Stepf, Warnf: m.Warnf}
}
