package slot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Try runs at every boot. If the root is on trial, it marks it good once the node is healthy, or else gives it up and
// reboots. It then looks after a good root: see tend.
func Try(ctx context.Context, o Options) error {
	m, err := openMachine(ctx, o)
	if err != nil {
		return err
	}
	if err := m.readEntries(); err != nil {
		return err
	}
	// The trial must run even if the record cannot be read.
	if err := m.readRecord(); err != nil {
		m.Warnf("%v", err)
	}
	if !m.onTrial() {
		return m.tend(ctx)
	}
	verdict := m.examine(ctx)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the node is shutting down, and the boot loader has counted this try
	}
	if verdict == nil {
		verdict = withMachine(ctx, o, func(m *machine) error { return m.pass(ctx) })
	}
	switch {
	case verdict == nil:
		m.booted.Found = bootspec.Sound
		return m.tend(ctx)
	case errors.Is(verdict, errGivenUp):
		return nil
	}
	return m.fail(ctx, verdict)
}

// examine waits for the node to become healthy, and returns why the root fails its trial, or nil.
func (m *machine) examine(ctx context.Context) error {
	if m.Move != nil && m.Move.Reason != "" {
		return errors.New(m.Move.Reason)
	}
	limit := m.release.HealthTimeout
	m.Stepf("This root is on trial, and has %s to get the node healthy", limit)
	var lastCutOff time.Time
	look := func(ctx context.Context) error {
		err := m.lookAtTrial(ctx)
		if isCutOff(err) {
			lastCutOff = time.Now()
		}
		return err
	}
	err := Await(ctx, limit, look)
	if err != nil && ctx.Err() == nil && !isCutOff(err) && time.Since(lastCutOff) < limit/2 {
		m.Stepf("The API server has only just been reached, so this root has another %s", limit)
		err = Await(ctx, limit, look)
	}
	if err != nil {
		return fmt.Errorf("the node was not healthy within %s: %w", limit, err)
	}
	// dm-verity has checked only the blocks that were read so far.
	return m.checkSlot(ctx, m.running())
}

func isCutOff(err error) bool {
	_, is := errors.AsType[*host.CutOff](err)
	return is
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }

// lookAtTrial is one health check of a trial. It ignores add-ons that were already unhealthy before the upgrade. If a
// fallback has become impossible, it passes at once, before a power cut can make the boot loader fall back anyway.
func (m *machine) lookAtTrial(ctx context.Context) error {
	// First boot may have updated the record since the last check.
	if m.Move != nil && !m.Move.Admitted {
		_ = m.readRecord() // Try has warned of a record that cannot be read
	}
	if m.etcdTooNew(ctx) {
		m.Warnf("the cluster's etcd has moved on to a version that the old root lacks, so this root is kept, healthy or not")
		return nil
	}
	if m.heldFor().is(m.booted.Root) {
		m.Warnf("this root has passed a trial before, and the old one cannot run RKE2, so it is kept, healthy or not")
		return nil
	}
	active, err := admitted(m.Host, m.release.Digest)
	if err != nil {
		return err
	}
	if err := m.Host.Healthy(ctx, active.Role, active.RKE2); err != nil {
		return m.Host.Explain(ctx, active.Role, err)
	}
	addons, err := generation.CheckAddons(ctx, m.Host, true)
	return m.Host.Explain(ctx, active.Role, cmp.Or(err, addons.Err()))
}

var errGivenUp = errors.New("the root was given up by hand")

func (m *machine) pass(ctx context.Context) error {
	switch {
	case m.pending() != nil:
		return errGivenUp
	case !m.onTrial():
		return nil
	}
	if err := m.bless(); err != nil {
		return err
	}
	m.Stepf("The trial is over, and this root is marked good")
	if err := m.settle(ctx); err != nil {
		// The boot entry is what counts, and the next command updates the record from it.
		m.Warnf("%v", err)
	}
	return nil
}

// fail falls back and reboots. It needs only the ESP, since the data partition may be what is broken.
func (m *machine) fail(ctx context.Context, reason error) error {
	if !slices.ContainsFunc(m.entries, func(e uki.Installed) bool { return e.Root != m.booted.Root && e.Root.Blocks > 0 && !e.Exhausted() }) {
		return failure.Verification.Errorf("%s; there is no other root to fall back to", oneLine(reason))
	}
	m.Warnf("%s; falling back", oneLine(reason))
	if err := withMachine(ctx, m.Options, func(m *machine) error { return m.giveUp(ctx, reason) }); err != nil {
		m.Warnf("%v", err)
		// If this fails too, the boot loader still falls back once the tries are used up.
		if err := m.demote(); err != nil {
			m.Warnf("%v", err)
		}
	}
	return m.Host.Reboot(ctx)
}

const (
	pause = 2 * time.Second
	// lookLimit is the timeout of a single check.
	lookLimit = time.Minute
)

// Await calls look until it succeeds or limit has passed, and at least once.
func Await(ctx context.Context, limit time.Duration, look func(context.Context) error) error {
	for waited := time.Duration(0); ; {
		began := time.Now()
		once, cancel := context.WithTimeout(ctx, lookLimit)
		err := look(once)
		cancel()
		waited += time.Since(began)
		if err == nil || waited >= limit || ctx.Err() != nil {
			return err
		}
		waited += pause
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
