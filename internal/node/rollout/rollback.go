package rollout

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
)

const rollbackFile = "/var/lib/bundler/rollout-reversal.json"

// rollbackRecord is a rollout's decision to roll a node back. It is written before the rollback starts, so that a retry
// of the Job can finish the rollback and report its cause.
type rollbackRecord struct {
	Rollout string `json:"rollout"`
	// From and To are generation numbers.
	From    int      `json:"from"`
	To      int      `json:"to"`
	Cause   string   `json:"cause"`
	Excused []string `json:"excused,omitempty"`
}

// readRollback returns nil unless this rollout has decided to roll the node back.
func (n *Node) readRollback(rollout string) (*rollbackRecord, error) {
	data, err := rootdir.OpenChroot(n.Root).ReadFile(rollbackFile)
	if rootdir.Absent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var r rollbackRecord
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, fmt.Errorf("%s on the node is damaged (%w); remove it", rollbackFile, err)
	}
	if r.Rollout != rollout {
		return nil, nil
	}
	return &r, nil
}

// revert rolls back a node whose switch broke an add-on. It always returns an error, which stops the rollout.
func (n *Node) revert(ctx context.Context, a Activation, cause string, excused []string) error {
	s, err := n.status(ctx)
	if err != nil {
		return err
	}
	earlier, err := n.readRollback(a.Rollout)
	if err != nil {
		return err
	}
	// Somebody may have switched this node by hand while the Job waited, or since its last rollback.
	if !s.runs(n.Target) || s.Previous == nil || earlier != nil && earlier.From != s.Generation {
		return unhealthy(a, cause)
	}
	// On a disk, rollback would otherwise leave the running root.
	if s.Disk != nil && s.Disk.PreviousSite == nil {
		return unhealthy(a, cause)
	}
	r := rollbackRecord{Rollout: a.Rollout, From: s.Generation, To: s.Previous.Generation, Cause: cause, Excused: excused}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := writeFile(n.Root, rollbackFile, 0o600, data); err != nil {
		return fmt.Errorf("%w\nthe node was not rolled back: %w", unhealthy(a, cause), err)
	}
	return n.rollBack(ctx, a, r, "rollback")
}

func (n *Node) rollBack(ctx context.Context, a Activation, r rollbackRecord, command string) error {
	n.Stepf("rolling this server back, because of %s", r.Cause)
	if err := n.run(ctx, command); err != nil {
		return fmt.Errorf("%w\nthe node is not rolled back: %w", unhealthy(a, r.Cause), err)
	}
	return n.rolledBack(ctx, a, r)
}

func (n *Node) rolledBack(ctx context.Context, a Activation, r rollbackRecord) error {
	outcome := "is healthy again"
	if err := n.awaitRecovery(ctx, a.Patience, r.Excused); err != nil {
		outcome = fmt.Sprintf("is still not healthy (%v)", err)
	}
	return failure.Input.Errorf("this server was rolled back from %s, and %s. The cause was %s; apply the Plans of a corrected build, or %s",
		n.Target, outcome, r.Cause, retryAdvice)
}
