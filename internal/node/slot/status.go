package slot

import (
	"context"
	"errors"
	"fmt"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/node/firstboot"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/initrd"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// ReadStatus describes a disk's roots, or returns nil if the node has not booted from a disk. It changes nothing.
func ReadStatus(ctx context.Context, h *host.Host) (status *Status, err error) {
	if !generation.OnDisk(h) {
		return nil, nil
	}
	err = withMachine(ctx, Options{Host: h, DryRun: true}, func(m *machine) (err error) {
		status = &Status{Running: m.running(), State: m.state(), Pending: m.pending(), Fallback: m.Fallback.withRemedy(), Damage: m.damageWithRemedies()}
		if m.Copied {
			status.Copy = m.idle()
		}
		status.Supplied = m.Staged != nil && m.Staged.Supplied && (status.Pending == nil || m.Staged.is(status.Pending.verity()))
		if status.Pending == nil {
			status.Previous = m.previous()
			if m.Staged != nil {
				status.Staged = &m.Staged.Root
			}
		}
		status.Running = *m.withSite(&status.Running)
		status.Staged, status.Pending, status.Previous = m.withSite(status.Staged), m.withSite(status.Pending), m.withSite(status.Previous)
		if sites := m.ownRecord().Sites; len(sites) > 1 && status.Pending == nil {
			status.PreviousSite = &sites[len(sites)-2].Summary
		}
		if status.Encryption, err = m.encryptionStatus(); err != nil {
			return err
		}
		status.Hidden, err = initrd.ReadHidden(h.Root)
		return err
	})
	if errors.Is(err, errNotBooted) {
		return nil, nil
	}
	return status, err
}

func (m *machine) state() State {
	if m.onTrial() {
		return Trial
	}
	return Good
}

// ErrOnTrial means that the node is healthy, but its root has not been marked good yet.
var ErrOnTrial = errors.New("the running root is still on trial")

// Healthy checks once that RKE2 is up and the Node is Ready, and on a disk that no trial is in progress.
func Healthy(ctx context.Context, h *host.Host) error {
	active, err := admitted(h, "")
	if err == nil {
		err = h.Healthy(ctx, active.Role, active.RKE2)
	}
	if err != nil {
		return err
	}
	status, err := ReadStatus(ctx, h)
	if status != nil && status.State == Trial {
		return ErrOnTrial
	}
	return err
}

// Upgraded fails unless the last upgrade ended on its new root. Healthy cannot tell, since it passes after a fallback.
func Upgraded(ctx context.Context, h *host.Host) error {
	switch status, err := ReadStatus(ctx, h); {
	case err != nil:
		return err
	case status == nil:
		return failure.Input.Errorf("this node does not run from a disk, and so has no root to fall back from; leave out --upgraded")
	case status.Pending != nil:
		return fmt.Errorf("this node has yet to reboot into %s", status.Pending)
	case status.Staged != nil:
		return fmt.Errorf("this node has staged %s, and has yet to activate it", status.Staged)
	case status.Fallback != nil:
		return fmt.Errorf("this node fell back from %s: %s; %s", status.Fallback.From, status.Fallback.Reason, status.Fallback.Remedy)
	}
	return nil
}

// admitted returns the active bundle, or why RKE2 is not allowed to start. Unless bundle is "", it must be that one.
func admitted(h *host.Host, bundle store.Digest) (*generation.Summary, error) {
	if cause := firstboot.Failure(h); cause != "" {
		return nil, fmt.Errorf("first boot failed: %s", cause)
	}
	active, err := generation.Active(h)
	switch {
	case err != nil:
		return nil, err
	case active == nil:
		return nil, errors.New("no bundle is active")
	case bundle != "" && active.Digest != bundle:
		return nil, errors.New("first boot has not finished")
	}
	if held := generation.Held(h); held != nil && active.Role == rke2.Server {
		return nil, held
	}
	return active, nil
}
