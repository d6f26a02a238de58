// Package rollout implements the steps that system-upgrade-controller runs on each node: stage, wait and activate.
// The controller repeats a step after a failure or a reboot, so every step starts by reading the node's status.
package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/generation"
)

const (
	// rebootFile holds the last rollout that rebooted this node, a space, and the boot ID from before that reboot.
	rebootFile = "/var/lib/bundler/rollout-reboot"
	bootIDFile = "/proc/sys/kernel/random/boot_id"

	retryAdvice = "fix that, then apply Plans with a higher --attempt"
)

// Node is the machine on which a Job's container runs.
type Node struct {
	// Root is where the container sees the machine's "/".
	Root string
	// Program runs bundler-node on the machine, and returns its standard output.
	Program func(ctx context.Context, args ...string) ([]byte, error)
	Reboot  func(context.Context) error
	Target  Target
	// Source is the path at which Program finds the target.
	Source string
	Stepf  func(string, ...any)
}

// Stage stages the target. A host verifies it with keys, and a disk with the keys in its running root.
func (n *Node) Stage(ctx context.Context, keys []string, retry bool) error {
	s, err := n.status(ctx)
	if err != nil {
		return err
	}
	if s.runs(n.Target) {
		n.Stepf("this node already runs %s", n.Target.Digest.Short())
		return nil
	}
	if n.Target.onDisk() {
		args := []string{"upgrade", n.Source, "--stage"}
		if retry {
			args = append(args, "--retry")
		}
		return n.run(ctx, args...)
	}
	args := []string{"apply", n.Source, "--stage"}
	for _, key := range keys {
		args = append(args, "--key="+key)
	}
	return n.run(ctx, args...)
}

// Activation says how a node is to switch.
type Activation struct {
	// Rollout is the Plans' version.
	Rollout string
	// Patience is how long the node has to become healthy.
	Patience time.Duration
	// Drainer, unless it is nil, drains the node before a switch that restarts RKE2 or the machine.
	Drainer Drainer
}

// Activate switches to the staged target, and succeeds once the node is healthy on it.
// A disk is rebooted, which ends the step; the controller then runs it again.
func (n *Node) Activate(ctx context.Context, a Activation) error {
	s, err := n.status(ctx)
	switch {
	case err != nil:
		return err
	case s.runs(n.Target):
	case n.Target.onDisk():
		return n.activateDisk(ctx, s, a)
	default:
		if err := n.activateHost(ctx, s, a); err != nil {
			return err
		}
	}
	if err := n.awaitHealth(ctx, s, a); err != nil || a.Drainer == nil {
		return err
	}
	return a.Drainer.Release(ctx)
}

func (n *Node) activateHost(ctx context.Context, s *status, a Activation) error {
	switch earlier, err := n.readRollback(a.Rollout); {
	case err != nil:
		return err
	case earlier != nil && s.Interrupted != nil && s.Interrupted.Generation == earlier.To:
		// An earlier run of this Job started a rollback, which was interrupted.
		return n.rollBack(ctx, a, *earlier)
	case earlier != nil:
		return n.rolledBack(ctx, a, *earlier)
	case n.Target.isBundle(s.Interrupted):
	case s.Interrupted != nil:
		return failure.Input.Errorf("this node has an unfinished switch to another bundle, %s; finish it with `bundler-node activate`", s.Interrupted.Digest.Short())
	case !n.Target.isBundle(s.Staged):
		return n.notStaged()
	}
	if a.Drainer != nil {
		if err := n.drainForRestart(ctx, a.Drainer); err != nil {
			return err
		}
	}
	return n.run(ctx, "activate")
}

// drainForRestart drains a host only if its switch will restart RKE2. A switch that would be refused drains nothing.
func (n *Node) drainForRestart(ctx context.Context, drainer Drainer) error {
	printed, err := n.Program(ctx, "activate", "--dry-run", "--json")
	if err != nil {
		return err
	}
	var plan generation.Plan
	if err := json.Unmarshal(printed, &plan); err != nil {
		return fmt.Errorf("cannot read the plan of the node's switch: %w", err)
	}
	if !plan.Restart {
		n.Stepf("this switch does not restart RKE2, so the node is not drained")
		return nil
	}
	return drainer.Drain(ctx)
}

// notStaged fails the step. Staging again automatically would undo a rollback that somebody made on purpose.
func (n *Node) notStaged() error {
	return failure.Input.Errorf("%s is no longer staged on this node, which was rolled back or given something else; to stage it anew, apply Plans with a higher --attempt", n.Target.Digest.Short())
}

func (n *Node) activateDisk(ctx context.Context, s *status, a Activation) error {
	staged, pending := n.Target.isRoot(s.Disk.Staged), n.Target.isRoot(s.Disk.Pending)
	switch fallback := s.Disk.Fallback; {
	case staged, pending:
	case fallback != nil && n.Target.isRoot(&fallback.From):
		return failure.Input.Errorf("this node fell back from %s: %s; %s", n.Target.Digest.Short(), fallback.Reason, retryAdvice)
	default:
		return n.notStaged()
	}

	disk := rootdir.OpenChroot(n.Root)
	boot, err := disk.ReadFile(bootIDFile)
	if err != nil {
		return err
	}
	last, err := disk.ReadFile(rebootFile)
	if err != nil && !rootdir.Absent(err) {
		return err
	}
	// If the firmware never tries the new boot entry, no fallback is recorded, and the Job would reboot forever.
	record := a.Rollout + " " + string(boot)
	if strings.HasPrefix(string(last), a.Rollout+" ") && string(last) != record {
		return failure.Input.Errorf("this node was rebooted for %s, but came back on its old root; look at its boot order, %s", n.Target.Digest.Short(), retryAdvice)
	}
	if a.Drainer != nil {
		if err := a.Drainer.Drain(ctx); err != nil {
			return err
		}
	}
	if !pending {
		if err := n.run(ctx, "activate"); err != nil {
			return err
		}
	}
	if err := writeFile(n.Root, rebootFile, 0o644, []byte(record)); err != nil {
		return err
	}
	if err := n.Reboot(ctx); err != nil {
		return err
	}
	// Wait for the shutdown to end this step. If it succeeded, the controller would start on the next node.
	return cmp.Or(sleep(ctx, a.Patience), fmt.Errorf("this node is still up %s after it was told to reboot; see `systemctl list-jobs` on it", a.Patience))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func (n *Node) run(ctx context.Context, args ...string) error {
	printed, err := n.Program(ctx, args...)
	if text := strings.TrimSpace(string(printed)); text != "" {
		n.Stepf("%s", text)
	}
	return err
}
