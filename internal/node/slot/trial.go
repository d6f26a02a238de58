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
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/node/generation"
)

// Try decides on a root that is on trial: it marks it good once the node is healthy, or else gives it up and reboots.
// On any other root it returns at once.
func Try(ctx context.Context, o Options) error {
	m, err := openMachine(ctx, o)
	if err != nil {
		return err
	}
	if counted, err := m.anyCounted(); err != nil || !counted {
		return err
	}
	if err := m.readEntries(); err != nil {
		return err
	}
	// A root that cannot read the record must still be judged.
	if err := m.readRecord(); err != nil {
		m.Warnf("%v", err)
	}
	if !m.onTrial() {
		// The counter may be that of an entry which a power cut has left behind.
		if err := withMachine(ctx, o, func(*machine) error { return nil }); err != nil {
			m.Warnf("%v", err)
		}
		return nil
	}
	verdict := m.examine(ctx)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the node is shutting down, and the boot loader counts that
	}
	if verdict == nil {
		verdict = withMachine(ctx, o, func(m *machine) error { return m.pass(ctx) })
	}
	if verdict == nil || errors.Is(verdict, errGivenUp) {
		return nil
	}
	return m.fail(ctx, strings.Join(strings.Fields(verdict.Error()), " "))
}

// anyCounted spares an ordinary boot the reading of the kernel images.
func (m *machine) anyCounted() (counted bool, err error) {
	err = m.surveyESP(func(esp *fat.Contents) error {
		entries, err := listEntries(esp)
		counted = slices.ContainsFunc(entries, func(e entry) bool { return e.counted })
		return err
	})
	return counted, err
}

// examine returns what is wrong with the running root.
func (m *machine) examine(ctx context.Context) error {
	if m.Move != nil && m.Move.Reason != "" {
		return errors.New(m.Move.Reason)
	}
	limit := m.release.HealthTimeout
	m.Stepf("This root is on trial, and has %s to get the node healthy", limit)
	if err := Await(ctx, limit, m.lookAtTrial); err != nil {
		return fmt.Errorf("the node was not healthy within %s: %w", limit, err)
	}
	// The kernel checks only the blocks that have been read.
	return m.checkSlot(ctx, m.running())
}

// lookAtTrial holds against the root only the add-ons that were well before it.
// It passes a root that cannot be given up any more, before a power cut could make the boot loader do so.
func (m *machine) lookAtTrial(ctx context.Context) error {
	// First boot may have admitted the root since the last look.
	if m.Move != nil && !m.Move.Admitted {
		_ = m.readRecord() // Try has warned of a record that cannot be read
	}
	if m.etcdTooNew(ctx) {
		m.Warnf("the cluster's etcd has moved on to a version that the old root lacks, so this root is kept, healthy or not")
		return nil
	}
	if err := rke2Healthy(ctx, m.Host, m.release.Digest); err != nil {
		return err
	}
	addons, err := generation.CheckAddons(ctx, m.Host, true)
	return cmp.Or(err, addons.Err())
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
		// The entry decides, and the next run will find it so.
		m.Warnf("%v", err)
	}
	return nil
}

// fail needs nothing but the ESP, since the data partition may be what is wrong.
func (m *machine) fail(ctx context.Context, reason string) error {
	if !slices.ContainsFunc(m.entries, func(e entry) bool { return e.root != m.booted.Root && e.root.Blocks > 0 && !e.exhausted() }) {
		return failure.Verification.Errorf("%s; there is no other root to fall back to", reason)
	}
	m.Warnf("%s; falling back", reason)
	if err := withMachine(ctx, m.Options, func(m *machine) error { return m.giveUp(ctx, reason) }); err != nil {
		m.Warnf("%v", err)
		// Even without this, the boot loader runs out of tries.
		if err := m.demote(); err != nil {
			m.Warnf("%v", err)
		}
	}
	return m.Host.Reboot(ctx)
}

const (
	pause = 2 * time.Second
	// lookLimit ends a look that hangs.
	lookLimit = time.Minute
)

// Await looks until it finds nothing wrong or limit has passed, and at least once.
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
