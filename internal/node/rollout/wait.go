package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/spec/rolloutspec"
)

const (
	// planLabel prefixes the node label in which the controller stores a Plan's hash once the Job has succeeded.
	planLabel = "plan.upgrade.cattle.io/"
	// disabled, as that label's value, makes the controller skip the node.
	disabled = "disabled"

	namesShown = 10
)

type planObject struct {
	Status struct{ LatestVersion, LatestHash string }
}

type nodeList struct{ Items []nodeObject }

type nodeObject struct {
	Metadata struct {
		Name   string
		Labels map[string]string
	}
	Status struct{ Conditions []condition }
}

type condition struct{ Type, Status string }

func (n nodeObject) has(label string) bool {
	_, ok := n.Metadata.Labels[label]
	return ok
}

// Turn is a node's place in a rollout.
type Turn struct {
	// Rollout is the Plans' version.
	Rollout string
	Tier    rolloutspec.Tier
	// Split says that the Plans are those for split servers.
	Split bool
}

// tierOf returns the tier whose Plan selects the node, or "" if none does.
func (t Turn) tierOf(n nodeObject) rolloutspec.Tier {
	switch etcd, controlPlane := n.has(rolloutspec.EtcdLabel), n.has(rolloutspec.ControlPlaneLabel); {
	case !etcd && !controlPlane:
		return rolloutspec.Agents
	case t.Split && etcd, !t.Split && controlPlane:
		return rolloutspec.Servers
	case t.Split:
		return rolloutspec.ControlPlane
	}
	return ""
}

// Wait returns once a node may activate. It retries every error, because API servers restart during a rollout.
func (c *APIClient) Wait(ctx context.Context, turn Turn, interval time.Duration, stepf func(string, ...any)) error {
	for said := ""; ; {
		err := c.Clear(ctx, turn)
		if err == nil {
			return nil
		}
		if err.Error() != said && ctx.Err() == nil {
			said = err.Error()
			stepf("waiting: %s", said)
		}
		if err := sleep(ctx, interval); err != nil {
			return err
		}
	}
}

// Clear checks once whether a node may activate. If not, the error says what it is waiting for. It relies
// on the nodes' labels, because a Plan's Complete condition may be left over from the previous rollout, and its list of
// nodes in progress is also empty before it starts.
func (c *APIClient) Clear(ctx context.Context, turn Turn) error {
	hashes, plans := map[string]string{}, []string{rolloutspec.StagePlan, rolloutspec.ServersPlan}
	if turn.Split {
		plans = append(plans, rolloutspec.ControlPlanePlan)
	}
	for _, name := range plans {
		plan, err := get[planObject](ctx, c, "/apis/upgrade.cattle.io/v1/namespaces/"+c.namespace+"/plans/"+name)
		if err != nil {
			return err
		}
		if plan.Status.LatestVersion != turn.Rollout || plan.Status.LatestHash == "" {
			return fmt.Errorf("the Plan %s is not at version %s", name, turn.Rollout)
		}
		hashes[name] = plan.Status.LatestHash
	}
	nodes, err := get[nodeList](ctx, c, "/api/v1/nodes?labelSelector="+rolloutspec.OSLabel+"%3Dlinux")
	if err != nil {
		return err
	}
	return turn.obstacle(nodes.Items, hashes)
}

// obstacle names the nodes that hold the turn back. hashes has the label by which each Plan marks a node as done.
func (t Turn) obstacle(nodes []nodeObject, hashes map[string]string) error {
	earlier := rolloutspec.Tiers[:slices.Index(rolloutspec.Tiers, t.Tier)]
	var unstaged, etcdOnly, down, unfinished []string
	for _, node := range nodes {
		name, tier := node.Metadata.Name, t.tierOf(node)
		mark := func(plan string) string { return node.Metadata.Labels[planLabel+plan] }
		if mark(rolloutspec.StagePlan) != hashes[rolloutspec.StagePlan] && mark(rolloutspec.StagePlan) != disabled {
			unstaged = append(unstaged, name)
		}
		switch {
		case tier == rolloutspec.Agents, mark(cmp.Or(tier, rolloutspec.Servers).Plan()) == disabled:
		case tier == "":
			etcdOnly = append(etcdOnly, name)
		case slices.Contains(earlier, tier) && mark(tier.Plan()) != hashes[tier.Plan()]:
			unfinished = append(unfinished, name)
		case !slices.Contains(node.Status.Conditions, condition{"Ready", "True"}):
			// Stopping a second server may cost etcd its quorum.
			down = append(down, name)
		}
	}
	switch {
	case len(unstaged) > 0:
		return fmt.Errorf("not yet staged: %s", abbreviate(unstaged))
	case len(etcdOnly) > 0:
		return fmt.Errorf("none of these Plans activates a server that runs only etcd: %s; write them with --split-servers", abbreviate(etcdOnly))
	case len(unfinished) > 0:
		return fmt.Errorf("servers not yet done: %s", abbreviate(unfinished))
	case len(down) > 0:
		return fmt.Errorf("servers not Ready: %s", abbreviate(down))
	}
	return nil
}

func abbreviate(names []string) string {
	if len(names) > namesShown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:namesShown], ", "), len(names)-namesShown)
	}
	return strings.Join(names, ", ")
}
