package rollout

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
)

const (
	// fieldManager is the name under which the API server records that a rollout cordoned a node.
	fieldManager = "bundler-rollout"
	// controllerLabel is on the pods of every Plan's Jobs, this one's included.
	controllerLabel = "upgrade.cattle.io/controller"
)

// Drainer empties one node of its pods, and lets them back. Each method is safe to run again.
type Drainer interface {
	Drain(ctx context.Context) error
	// Release uncordons the node, unless something other than a rollout cordoned it.
	Release(ctx context.Context) error
}

// ClusterNode drains a Node as the Job's service account.
type ClusterNode struct {
	Cluster *Cluster
	Name    string
	// Kubectl runs the node's own kubectl against the cluster.
	Kubectl func(ctx context.Context, args ...string) error
	// Force also deletes the pods that have no controller, which nothing makes anew.
	Force bool
	Stepf func(string, ...any)
}

// cordonState is the part of a Node that says whether it is cordoned, and by whom.
type cordonState struct {
	Metadata struct{ ManagedFields []managedFields }
	Spec     struct{ Unschedulable bool }
}

type managedFields struct {
	Manager  string
	FieldsV1 struct {
		Spec map[string]json.RawMessage `json:"f:spec"`
	}
}

// byRollout goes by the API server's record of who set the field. Unlike a mark
// of our own, that record ends when somebody uncordons the node by hand.
func (s cordonState) byRollout() bool {
	return slices.ContainsFunc(s.Metadata.ManagedFields, func(m managedFields) bool {
		return m.Manager == fieldManager && m.FieldsV1.Spec["f:unschedulable"] != nil
	})
}

func (n ClusterNode) path() string { return "/api/v1/nodes/" + n.Name }

// Drain cordons the node and evicts its pods. It waits for as long as a disruption budget makes it.
func (n ClusterNode) Drain(ctx context.Context) error {
	// If the node is cordoned already, this changes nothing, and so the cordon stays somebody else's.
	if err := n.Cluster.patch(ctx, n.path(), `{"spec":{"unschedulable":true}}`); err != nil {
		return fmt.Errorf("cannot cordon Node %s: %w", n.Name, err)
	}
	n.Stepf("draining Node %s", n.Name)
	args := []string{"drain", n.Name, "--pod-selector=!" + controllerLabel, "--ignore-daemonsets", "--delete-emptydir-data", "--skip-wait-for-delete-timeout=300"}
	if n.Force {
		args = append(args, "--force")
	}
	if err := n.Kubectl(ctx, args...); err != nil {
		return fmt.Errorf("cannot drain Node %s, which has not switched: %w; put right what the lines above name, or for pods with no controller, write the Plans with --force-drain", n.Name, err)
	}
	return nil
}

// Release uncordons the node if a rollout cordoned it. That may be an earlier one, which this one has corrected.
func (n ClusterNode) Release(ctx context.Context) error {
	state, err := get[cordonState](ctx, n.Cluster, n.path())
	switch {
	case err != nil:
		return fmt.Errorf("cannot tell whether Node %s is cordoned: %w", n.Name, err)
	case !state.Spec.Unschedulable:
		return nil
	case !state.byRollout():
		n.Stepf("Node %s stays cordoned, since no rollout cordoned it", n.Name)
		return nil
	}
	if err := n.Cluster.patch(ctx, n.path(), `{"spec":{"unschedulable":null}}`); err != nil {
		return fmt.Errorf("cannot uncordon Node %s: %w", n.Name, err)
	}
	n.Stepf("uncordoned Node %s", n.Name)
	return nil
}
