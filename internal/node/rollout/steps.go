// Package rollout implements the steps that system-upgrade-controller runs on each node: stage, wait and activate.
// The controller repeats a step after a failure or a reboot, so every step starts by reading the node's status.
package rollout

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/base/failure"
)

const retryAdvice = "fix that, then apply Plans with a higher --attempt"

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
	// Sites is the directory of the image's site files, or "", and SitesSource is the path at which Program finds it.
	Sites, SitesSource string
	Stepf              func(string, ...any)
}

// Stage stages the target. A host verifies it with keys, and a disk with the keys in its running root.
func (n *Node) Stage(ctx context.Context, keys []string, retry bool) error {
	s, err := n.status(ctx)
	if err != nil {
		return err
	}
	if s.runs(n.Target) {
		n.Stepf("this node already runs %s", n.Target)
		return nil
	}
	if n.Sites != "" && n.Target.Site == nil {
		n.Stepf("these Plans hold no file for the site %s, so this node keeps revision %d", s.Site, s.SiteRevision)
	}
	args, err := n.stageCommand(s, keys, retry)
	if err != nil {
		return err
	}
	if err := n.run(ctx, args...); err != nil || s.Site == "" || n.Target.Site != nil {
		return err
	}
	return n.checkKeepsSite(ctx)
}

func (n *Node) stageCommand(s *status, keys []string, retry bool) ([]string, error) {
	args := []string{"apply", n.Source, "--stage"}
	switch {
	case n.Target.hasRoot():
		args[0] = "upgrade"
		if retry || n.triedWithOtherSite(s) {
			args = append(args, "--retry")
		}
	case n.Target.renewal && s.Disk == nil && s.Staged != nil && s.Staged.Digest != s.Digest:
		return nil, failure.Input.Errorf("this node has staged the bundle %s, which staging a site file alone would discard; give `bundler plans` the bundle to run, that one or the active %s, together with --site",
			s.Staged.Digest.Short(), s.Digest.Short())
	case n.Target.renewal:
		args = []string{"apply", "--stage"}
	}
	if s.Disk == nil {
		for _, key := range keys {
			args = append(args, "--key="+key)
		}
	}
	return append(args, n.siteArgs()...), nil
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
// A disk that gets another root is rebooted, which ends the step; the controller then runs it again.
func (n *Node) Activate(ctx context.Context, a Activation) error {
	s, err := n.status(ctx)
	switch {
	case err != nil:
		return err
	case s.runs(n.Target):
	case n.Target.hasRoot():
		return n.activateDisk(ctx, s, a)
	default:
		if err := n.activateGeneration(ctx, s, a); err != nil {
			return err
		}
	}
	if err := n.awaitHealth(ctx, s, a); err != nil || a.Drainer == nil {
		return err
	}
	return a.Drainer.Release(ctx)
}

// activateGeneration switches a host, or gives the running root of a disk another site file.
func (n *Node) activateGeneration(ctx context.Context, s *status, a Activation) error {
	switch earlier, err := n.readRollback(a.Rollout); {
	case err != nil:
		return err
	case earlier != nil && s.Interrupted != nil && s.Disk != nil:
		// An earlier run of this Job started a rollback, which was interrupted. On a disk, another would go further back.
		return n.rollBack(ctx, a, *earlier, "activate")
	case earlier != nil && s.Interrupted != nil && s.Interrupted.Generation == earlier.To:
		return n.rollBack(ctx, a, *earlier, "rollback")
	case earlier != nil:
		return n.rolledBack(ctx, a, *earlier)
	case n.Target.isGeneration(s.Interrupted):
	case s.Interrupted != nil:
		return failure.Input.Errorf("this node has an unfinished switch to another bundle or site file (%s); finish it with `bundler-node activate`", s.Interrupted.Digest.Short())
	case !n.Target.isGeneration(s.Staged):
		return n.notStaged()
	}
	if a.Drainer != nil {
		if err := n.drainForRestart(ctx, a.Drainer); err != nil {
			return err
		}
	}
	return n.run(ctx, "activate")
}

// drainForRestart drains a node only if its switch will restart RKE2. A switch that would be refused drains nothing.
func (n *Node) drainForRestart(ctx context.Context, drainer Drainer) error {
	printed, err := n.Program(ctx, "activate", "--dry-run", "--json")
	if err != nil {
		return err
	}
	var plan struct {
		Restart bool
		// A disk's plan has that of a new site file here.
		Renewal struct{ Restart bool }
	}
	if err := json.Unmarshal(printed, &plan); err != nil {
		return fmt.Errorf("cannot read the plan of the node's switch: %w", err)
	}
	if !plan.Restart && !plan.Renewal.Restart {
		n.Stepf("this switch does not restart RKE2, so the node is not drained")
		return nil
	}
	return drainer.Drain(ctx)
}

// notStaged fails the step. Staging again automatically would undo a rollback that somebody made on purpose.
func (n *Node) notStaged() error {
	return failure.Input.Errorf("%s is no longer staged on this node, which was rolled back or given something else; to stage it anew, apply Plans with a higher --attempt", n.Target)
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
