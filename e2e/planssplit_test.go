//go:build e2e

package e2e

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/node/rollout"
	"github.com/bundler/bundler/internal/spec/rolloutspec"
)

// selected asks the API server which Nodes a Plan selects.
func (c fleetCluster) selected(plan kube.Object) (names []string) {
	c.t.Helper()
	var terms []string
	for _, item := range plan.Get("spec", "nodeSelector", "matchExpressions").([]any) {
		term := item.(kube.Fields)
		terms = append(terms, map[any]string{"DoesNotExist": "!"}[term["operator"]]+term["key"].(string))
	}
	var list struct {
		Items []struct{ Metadata struct{ Name string } }
	}
	c.must(c.call(http.MethodGet, "/api/v1/nodes?labelSelector="+url.QueryEscape(strings.Join(terms, ",")), nil, &list))
	for _, node := range list.Items {
		names = append(names, node.Metadata.Name)
	}
	return names
}

func TestAPIServerSeesSplitServersSwitchWithEtcdFirst(t *testing.T) {
	c, o := startFleetCluster(t), newOperator(t)
	o.buildAs("v1", rke2Tag, profileHead)
	o.run("plans", "v1", "--image", "registry.example.com/rollout", "--key", "edge.key", "--node-binary", o.nodeProgram, "--split-servers")
	plans := c.applyFile(t, o.path("plans/plans.yaml"))
	version := plans[0].Text("spec", "version")
	c.addNode("agent", agentLabels)
	c.addNode("api", agentLabels+`, node-role.kubernetes.io/control-plane: "true"`)
	c.addNode("both", serverLabels)
	c.addNode("etcd", agentLabels+`, node-role.kubernetes.io/etcd: "true"`)
	for _, plan := range plans {
		c.resolve(plan.Name(), version)
	}
	address := ocitest.Must(url.Parse(c.url))
	t.Setenv("KUBERNETES_SERVICE_HOST", address.Hostname())
	t.Setenv("KUBERNETES_SERVICE_PORT", address.Port())
	cluster := ocitest.Must(rollout.NewAPIClient(c.account))

	// Each Plan that completes lets exactly one more tier go on.
	for done, want := range []string{"agent api both etcd", "both etcd", "api", "agent"} {
		for i, plan := range plans[1:] {
			tier := rolloutspec.Tier(plan.Get("spec", "prepare", "args").([]any)[1].(string))
			if err := cluster.Clear(t.Context(), rollout.Turn{Rollout: version, Tier: tier, Split: true}); (err == nil) != (i < done) {
				t.Fatalf("with %d Plans complete, %s gets %v", done, plan.Name(), err)
			}
		}
		nodes := c.selected(plans[done])
		if got := strings.Join(nodes, " "); got != want {
			t.Fatalf("%s selects %q, not %q", plans[done].Name(), got, want)
		}
		c.complete(plans[done].Name(), version, nodes...)
	}
}
