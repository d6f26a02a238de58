package rollout

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	// fieldManager is the name under which the API server records that a rollout cordoned a node.
	fieldManager = "bundler-rollout"
	// controllerLabel is on the pods of every Plan's Jobs, this one's included.
	controllerLabel = "upgrade.cattle.io/controller"

	kubeconfigFile = "/run/bundler-rollout.kubeconfig"
	// kubectl inherits the service account's directory as an open file. The token is thus never
	// in an argument or in a file on the node, and kubectl sees it when it is rotated.
	kubeconfigText = `current-context: job
contexts: [{name: job, context: {cluster: job, user: job}}]
clusters: [{name: job, cluster: {server: %q, certificate-authority: ` + inheritedFile + `/ca.crt}}]
users: [{name: job, user: {tokenFile: ` + inheritedFile + `/token}}]
`
)

// Drainer drains and uncordons one node. Each method is safe to run again.
type Drainer interface {
	Drain(ctx context.Context) error
	// Release uncordons the node, unless something other than a rollout cordoned it.
	Release(ctx context.Context) error
}

// nodeDrainer drains a Node with that node's own kubectl, logged in as the Job's service account.
type nodeDrainer struct {
	api        *APIClient
	name, root string
	force      bool
	log        io.Writer
	stepf      func(string, ...any)
}

// OpenDrainer returns the Drainer of the machine whose "/" is at root, which writes kubectl's output to log.
// With force, it also deletes pods that have no controller to recreate them.
func OpenDrainer(root string, force bool, log io.Writer, stepf func(string, ...any)) (Drainer, error) {
	api, err := NewAPIClient(AccountDir)
	if err != nil {
		return nil, err
	}
	name, err := (&host.Host{Root: root}).NodeName()
	return nodeDrainer{api, name, root, force, log, stepf}, err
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

// byRollout reports whether a rollout cordoned the node. It reads managedFields rather than an annotation of our own,
// because that entry disappears when somebody uncordons the node by hand.
func (s cordonState) byRollout() bool {
	return slices.ContainsFunc(s.Metadata.ManagedFields, func(m managedFields) bool {
		return m.Manager == fieldManager && m.FieldsV1.Spec["f:unschedulable"] != nil
	})
}

func (n nodeDrainer) path() string { return "/api/v1/nodes/" + n.name }

// Drain cordons the node and evicts its pods. It waits for as long as a disruption budget blocks an eviction.
func (n nodeDrainer) Drain(ctx context.Context) error {
	// If the node is already cordoned, this patch changes nothing, so the cordon keeps its owner.
	if err := n.api.patch(ctx, n.path(), `{"spec":{"unschedulable":true}}`); err != nil {
		return fmt.Errorf("cannot cordon Node %s: %w", n.name, err)
	}
	n.stepf("draining Node %s", n.name)
	args := []string{"drain", n.name, "--pod-selector=!" + controllerLabel, "--ignore-daemonsets", "--delete-emptydir-data", "--skip-wait-for-delete-timeout=300"}
	if n.force {
		args = append(args, "--force")
	}
	if err := n.kubectl(ctx, args...); err != nil {
		return fmt.Errorf("cannot drain Node %s, which has not switched: %w; fix what kubectl reports above or, for pods with no controller, write the Plans with --force-drain", n.name, err)
	}
	return nil
}

// Release uncordons the node if a rollout cordoned it, including an earlier rollout that failed.
func (n nodeDrainer) Release(ctx context.Context) error {
	state, err := get[cordonState](ctx, n.api, n.path())
	switch {
	case err != nil:
		return fmt.Errorf("cannot tell whether Node %s is cordoned: %w", n.name, err)
	case !state.Spec.Unschedulable:
		return nil
	case !state.byRollout():
		n.stepf("Node %s stays cordoned, since no rollout cordoned it", n.name)
		return nil
	}
	if err := n.api.patch(ctx, n.path(), `{"spec":{"unschedulable":null}}`); err != nil {
		return fmt.Errorf("cannot uncordon Node %s: %w", n.name, err)
	}
	n.stepf("uncordoned Node %s", n.name)
	return nil
}

func (n nodeDrainer) kubectl(ctx context.Context, args ...string) error {
	if err := writeFile(n.root, kubeconfigFile, 0o600, fmt.Appendf(nil, kubeconfigText, n.api.url)); err != nil {
		return err
	}
	account, err := os.Open(n.api.account)
	if err != nil {
		return err
	}
	defer account.Close()
	cmd := commandIn(ctx, n.root, []*os.File{account}, layout.DataDir+"/bin/kubectl", args...)
	// The root user's kuberc on the node must not change what a drain does.
	cmd.Env = append(cmd.Env, "KUBECONFIG="+kubeconfigFile, "KUBECACHEDIR=/run/bundler-kubectl", "KUBERC=off")
	cmd.Stdout, cmd.Stderr = n.log, n.log
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("kubectl: %w", err)
	}
	return nil
}
