package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/node/health"
)

const healthInterval = 5 * time.Second

// health runs `health` on the node. An error means that there is no report, not that the node is unhealthy.
func (n *Node) health(ctx context.Context, flags ...string) (health.Report, error) {
	printed, err := n.Program(ctx, append([]string{"health", "--json"}, flags...)...)
	if ctx.Err() != nil {
		return health.Report{}, ctx.Err()
	}
	var report health.Report
	if unread := json.Unmarshal(printed, &report); unread != nil {
		return health.Report{}, cmp.Or(err, fmt.Errorf("cannot read the node's health: %w", unread))
	}
	// A command that failed before its check prints a document with nothing but the error.
	if !report.Healthy && faults(report, nil) == "" && err != nil {
		return health.Report{}, err
	}
	return report, nil
}

// faults describes the problems in a report, except those of the excused add-ons.
func faults(report health.Report, excused []string) string {
	var found []string
	if report.Problem != "" {
		found = append(found, report.Problem)
	}
	for _, addon := range report.Addons {
		if !addon.Healthy && !slices.Contains(excused, addon.Name) {
			found = append(found, addon.String())
		}
	}
	return strings.Join(found, "; ")
}

// awaitHealth succeeds once the node is healthy on the target. A switch that broke an add-on is rolled back.
func (n *Node) awaitHealth(ctx context.Context, s *status, a Activation) error {
	if s.Addons == nil {
		return n.run(ctx, "health", "--wait", a.Patience.String())
	}
	n.Stepf("waiting up to %s for this node to be healthy", a.Patience)
	report, err := n.health(ctx, "--since-switch", "--wait", a.Patience.String())
	if err != nil {
		return err
	}
	var excused []string
	for _, addon := range report.Addons {
		if addon.Excused {
			excused = append(excused, addon.Name)
			n.Stepf("unhealthy since before this node's switch, and so not counted: %s", addon)
		}
	}
	if report.Healthy {
		n.Stepf("healthy")
		return nil
	}
	cause := faults(report, excused)
	// A disk's trial decides on its own whether to fall back from a root.
	if report.Revertible && !n.Target.hasRoot() {
		return n.revert(ctx, a, cause, excused)
	}
	return unhealthy(a, cause)
}

func unhealthy(a Activation, cause string) error {
	return fmt.Errorf("health failed on the node within %s: %s", a.Patience, cause)
}

// awaitRecovery waits for a node that was rolled back to become healthy. It cannot use --since-switch: the rollback is
// itself a switch, so that flag would excuse the add-on that it is meant to repair.
func (n *Node) awaitRecovery(ctx context.Context, patience time.Duration, excused []string) error {
	for deadline := time.Now().Add(patience); ; {
		report, err := n.health(ctx)
		if cause := faults(report, excused); cause != "" {
			err = errors.New(cause)
		}
		if err == nil || time.Now().After(deadline) {
			return err
		}
		if err := sleep(ctx, min(healthInterval, patience)); err != nil {
			return err
		}
	}
}
