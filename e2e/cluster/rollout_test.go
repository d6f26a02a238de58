//go:build cluster

package cluster

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// rollOut builds the four nodes' profile anew, and applies its Plans.
func (c *cluster) rollOut(name, profile string, flags ...string) {
	c.t.Helper()
	c.build(name, profile, testdata(c.t, "nginx"))
	c.startRollout(name, flags...)
}

func (c *cluster) awaitRollout() {
	c.t.Helper()
	for _, plan := range []string{"bundler-stage", "bundler-servers", "bundler-agents"} {
		c.awaitPlan(plan)
	}
}

// bystander returns the UID of a pod on the agent that no bundle has, and that a drain would replace.
func (c *cluster) bystander() string {
	c.t.Helper()
	if c.kubectl("get", "namespace", "bystander", "--ignore-not-found", "-o", "name") == "" {
		c.writeFiles(testdata(c.t, "nginx"))
		c.nodes[0].run("helm", "install", "bystander", "/media/nginx", "--namespace", "bystander", "--create-namespace", "--set", "node=a1")
	}
	c.kubectl("rollout", "status", "--namespace", "bystander", "deployment/bystander", "--timeout="+patience.String())
	return c.kubectl("get", "pods", "--namespace", "bystander", "-o", "jsonpath={.items[*].metadata.uid}")
}

// history returns the digests of the bundles that the node has switched to, oldest first, and that of the active one.
func (n node) history() (switches []string, active string) {
	n.t.Helper()
	type bundle struct{ Digest string }
	var status struct {
		bundle
		Switches []struct{ To bundle }
	}
	check(n.t, json.Unmarshal([]byte(n.run("bundler-node", "status", "--json")), &status))
	for _, each := range status.Switches {
		switches = append(switches, each.To.Digest)
	}
	return switches, status.Digest
}

// wantOneBundle checks that all nodes are healthy on the same bundle, and that nginx answers with greeting.
func (c *cluster) wantOneBundle(greeting string) {
	c.t.Helper()
	_, first := c.nodes[0].history()
	for _, n := range c.nodes {
		n.awaitHealth()
		_, active := n.history()
		wantSame(c.t, "the bundle of "+n.Name, active, first)
	}
	c.node("s2").awaitPage(c.serviceURL("web", "web"), greeting)
}

func (c *cluster) checkLightRollout() {
	before := c.bystander()
	c.rollOut("light", c.fourNodeProfile(retryRelease, "hello again"))
	c.awaitRollout()
	c.wantOneBundle("hello again")
	wantSame(c.t, "the pod beside the application", c.bystander(), before)
}

func (c *cluster) checkBrokenRollout() {
	s1 := c.node("s1")
	greeting := s1.run(getCommand(c.serviceURL("web", "web"))...)
	histories := func() (all []int) {
		for _, n := range c.nodes {
			switches, _ := n.history()
			all = append(all, len(switches))
		}
		return all
	}
	want := histories()
	// The quote ends a string in nginx's configuration, so Helm succeeds and the new pod does not start.
	c.rollOut("broken", c.fourNodeProfile(retryRelease, `an " unmatched quote`), "--wait", "40s")
	var log string
	eventually(c.t, "the first server's Job gives up, or the rollout goes past it", func() error {
		log, _ = s1.try("kubectl", "logs", "--namespace", "system-upgrade", "--selector", "upgrade.cattle.io/plan=bundler-servers", "--container", "upgrade", "--tail", "-1")
		if strings.Contains(log, "is healthy again") || histories()[1] > want[1] {
			return nil
		}
		return fmt.Errorf("its log is:\n%s", log)
	})
	wantTexts(c.t, log, "was rolled back", "add-on web", "Deployment web/web", "CrashLoopBackOff")
	want[0] += 2
	if got := histories(); !slices.Equal(got, want) {
		c.t.Fatalf("only the first server should have switched, and back: the nodes have made %v switches, want %v", got, want)
	}
	c.wantOneBundle(greeting)
}

// checkRolloutWithRestart follows the stopped rollout with a corrected one, as an operator would.
func (c *cluster) checkRolloutWithRestart() {
	before := c.bystander()
	profile := strings.Replace(c.fourNodeProfile(retryRelease, "hello at last"), "addons:", "  config: {kubelet-arg: [max-pods=99]}\naddons:", 1)
	c.rollOut("restart", profile)
	c.awaitRollout()
	c.wantOneBundle("hello at last")
	c.nodes[0].await("99 99 99 99", "kubectl", "get", "nodes", "-o", "jsonpath={.items[*].status.capacity.pods}")
	wantSame(c.t, "the cordons", c.kubectl("get", "nodes", "-o", "jsonpath={.items[*].spec.unschedulable}"), "")
	if c.bystander() == before {
		c.t.Error("the agent's RKE2 restarted, and its pods were not drained")
	}
}
