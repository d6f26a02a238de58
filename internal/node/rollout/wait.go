package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/spec/rke2"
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

// Wait returns once a node of the role may activate the rollout, which is the Plans' version. It retries every error,
// because API servers restart during a rollout.
func (c *APIClient) Wait(ctx context.Context, role rke2.Role, rollout string, interval time.Duration, stepf func(string, ...any)) error {
	for said := ""; ; {
		err := c.Clear(ctx, role, rollout)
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

// Clear checks once whether a node of the role may activate. If not, the error says what it is waiting for. It relies
// on the nodes' labels, because a Plan's Complete condition may be left over from the previous rollout, and its list of
// nodes in progress is also empty before it starts.
func (c *APIClient) Clear(ctx context.Context, role rke2.Role, rollout string) error {
	hashes := map[string]string{}
	for _, name := range []string{rolloutspec.StagePlan, rolloutspec.ServersPlan} {
		plan, err := get[planObject](ctx, c, "/apis/upgrade.cattle.io/v1/namespaces/"+c.namespace+"/plans/"+name)
		if err != nil {
			return err
		}
		if plan.Status.LatestVersion != rollout || plan.Status.LatestHash == "" {
			return fmt.Errorf("the Plan %s is not at version %s", name, rollout)
		}
		hashes[name] = plan.Status.LatestHash
	}
	nodes, err := get[nodeList](ctx, c, "/api/v1/nodes?labelSelector="+rolloutspec.OSLabel+"%3Dlinux")
	if err != nil {
		return err
	}

	var unstaged, etcdOnly, down, unfinished []string
	for _, node := range nodes.Items {
		name := node.Metadata.Name
		mark := func(plan string) string { return node.Metadata.Labels[planLabel+plan] }
		if mark(rolloutspec.StagePlan) != hashes[rolloutspec.StagePlan] && mark(rolloutspec.StagePlan) != disabled {
			unstaged = append(unstaged, name)
		}
		switch {
		case mark(rolloutspec.ServersPlan) == disabled, !node.has(rolloutspec.ControlPlaneLabel) && !node.has(rolloutspec.EtcdLabel):
		case !node.has(rolloutspec.ControlPlaneLabel):
			etcdOnly = append(etcdOnly, name)
		case role == rke2.Agent && mark(rolloutspec.ServersPlan) != hashes[rolloutspec.ServersPlan]:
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
		return fmt.Errorf("no Plan activates a server that runs only etcd: %s; activate each by hand, then label it %s%s=%s", abbreviate(etcdOnly), planLabel, rolloutspec.ServersPlan, disabled)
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
