//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/rollout"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/rolloutspec"
)

const (
	agentLabels  = "kubernetes.io/os: linux"
	serverLabels = agentLabels + `, node-role.kubernetes.io/control-plane: "true", node-role.kubernetes.io/etcd: "true"`
)

func wantSaid(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v; want %q", err, text)
	}
}

func TestAPIServerTakesThePlansAndHoldsEachStepBack(t *testing.T) {
	c, o := startFleetCluster(t), newOperator(t)
	o.buildAs("v1", rke2Tag, profileHead)
	o.run("plans", "v1", "--image", "registry.example.com/rollout", "--key", "edge.key", "--node-binary", o.nodeProgram)
	text := ocitest.Must(os.ReadFile(o.path("plans/plans.yaml")))
	accepts := func(t *testing.T) []kube.Object {
		stored := c.apply(t, "plans.yaml", text)
		misspelt := ocitest.Must(kube.Parse("plans.yaml", bytes.Replace(text, []byte("envs:"), []byte("env:"), 1)))
		_, err := c.put(t, misspelt[0])
		wantSaid(t, err, `unknown field \"spec.upgrade.env\"`)
		return stored
	}
	plans := accepts(t)

	for _, name := range []string{"s1", "s2"} {
		c.addNode(name, serverLabels)
	}
	c.addNode("a1", agentLabels)
	c.addNode("a2", agentLabels)
	c.addNode("w1", "kubernetes.io/os: windows")

	t.Run("order", func(t *testing.T) {
		c.t = t
		checkOrder(t, c, plans[0].Text("spec", "version"))
	})
	t.Run("health", func(t *testing.T) {
		c.t = t
		checkHealth(t, c)
	})
}

func checkOrder(t *testing.T, c fleetCluster, version string) {
	address := ocitest.Must(url.Parse(c.url))
	t.Setenv("KUBERNETES_SERVICE_HOST", address.Hostname())
	t.Setenv("KUBERNETES_SERVICE_PORT", address.Port())
	cluster := ocitest.Must(rollout.NewAPIClient(c.account))
	expect := func(server, agent string) {
		t.Helper()
		wantSaid(t, cluster.Clear(t.Context(), rollout.Turn{Rollout: version, Tier: rolloutspec.Servers}), server)
		wantSaid(t, cluster.Clear(t.Context(), rollout.Turn{Rollout: version, Tier: rolloutspec.Agents}), agent)
	}
	both := func(text string) { t.Helper(); expect(text, text) }
	both("the Plan bundler-stage is not at version")

	// All that the rollout before has left says "done".
	for _, plan := range []string{rolloutspec.StagePlan, rolloutspec.ServersPlan} {
		c.resolve(plan, "old")
		c.complete(plan, "old", "s1", "s2", "a1", "a2")
	}
	both("the Plan bundler-stage is not at version")
	c.resolve(rolloutspec.StagePlan, version)
	both("the Plan bundler-servers is not at version")
	c.resolve(rolloutspec.ServersPlan, version)
	both("not yet staged: a1, a2, s1, s2")
	c.complete(rolloutspec.StagePlan, version, "s1", "s2", "a1")
	both("not yet staged: a2")
	c.label("a2", "plan.upgrade.cattle.io/bundler-stage", "disabled")
	expect("", "servers not yet done: s1, s2")

	c.complete(rolloutspec.ServersPlan, version, "s1")
	c.report("s1", "Unknown", rke2Tag)
	expect("servers not Ready: s1", "servers not yet done: s2")
	c.complete(rolloutspec.ServersPlan, version, "s2")
	both("servers not Ready: s1")
	c.report("s1", "True", rke2Tag)
	both("")

	c.addNode("e1", agentLabels+`, node-role.kubernetes.io/etcd: "true"`)
	both("not yet staged: e1")
	c.complete(rolloutspec.StagePlan, version, "e1")
	both("runs only etcd: e1")

	// A wait outlasts a refusal, reads its token anew, and says each obstacle once.
	token := string(ocitest.Must(os.ReadFile(c.account + "/token")))
	c.write(c.account, map[string]string{"token": "expired"})
	remedies := []func(){
		func() { c.write(c.account, map[string]string{"token": token}) },
		func() { c.label("e1", "plan.upgrade.cattle.io/bundler-servers", "disabled") },
	}
	var said []string
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err := cluster.Wait(ctx, rollout.Turn{Rollout: version, Tier: rolloutspec.Agents}, time.Millisecond, func(format string, args ...any) {
		if said = append(said, fmt.Sprintf(format, args...)); len(said) <= len(remedies) {
			remedies[len(said)-1]()
		}
	})
	if err != nil || len(said) != 2 || !strings.Contains(said[0], "Unauthorized") || !strings.Contains(said[1], "only etcd") {
		t.Errorf("the wait ended with %v, and said %q", err, said)
	}
}

func checkHealth(t *testing.T, c fleetCluster) {
	h := ocitest.Must(host.Open(t.TempDir()))
	c.join(h.Root, "s1")
	const bootID = "/proc/sys/kernel/random/boot_id"
	c.write(h.Root, map[string]string{bootID: string(ocitest.Must(os.ReadFile(bootID)))})
	h.Run = func(ctx context.Context, command host.Command) ([]byte, error) {
		if command.Program == "systemctl" {
			return nil, nil
		}
		command.Env = append(slices.Clone(command.Env), "KUBECACHEDIR="+h.Root+"/cache")
		return host.Exec(ctx, command)
	}
	expect := func(text string) {
		t.Helper()
		wantSaid(t, h.Healthy(t.Context(), rke2.Server, ocitest.Must(rke2.ParseVersion(nextTag))), text)
	}
	expect("is " + rke2Tag + ", not")
	c.report("s1", "False", nextTag)
	expect("not Ready: as the test says")
	c.report("s1", "True", nextTag)
	expect("")
	c.write(h.Root, map[string]string{bootID: "the next boot"})
	expect("since this boot")

	for _, other := range []string{"s2", "e1", ""} {
		if urls, err := h.OtherServers(t.Context()); err != nil || slices.Contains(urls, "https://"+other+":9345") == (other == "") || other == "" && urls != nil {
			t.Fatalf("beside %q, OtherServers gives %q, %v", other, urls, err)
		}
		if other != "" {
			c.must(c.call("DELETE", "/api/v1/nodes/"+other, nil, nil))
		}
	}
	c.join(h.Root, "s9")
	expect(`nodes "s9" not found`)
}
