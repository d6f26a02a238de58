//go:build cluster

package cluster

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/standin/upstream"
)

// TestTheStandInFollowsRKE2 checks the rules on which other tests rely, with files that no bundle has brought.
func TestTheStandInFollowsRKE2(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "s1")
	c.install(c.build("first", c.profile(helm4Release, "")))
	t.Run("manifests", func(t *testing.T) { checkManifests(c.in(t).node("s1")) })
	t.Run("a node's rights", func(t *testing.T) { checkNodeRights(c.in(t).node("s1")) })
	t.Run("a Helm Job that was cut short", func(t *testing.T) { checkInterruptedHelmJob(c.in(t).node("s1")) })
	t.Run("a Plan that drains", func(t *testing.T) { c.in(t).checkDrainingPlan() })
	t.Run("garbage collection", func(t *testing.T) { checkGarbageCollection(c.in(t).node("s1")) })
}

func checkManifests(n node) {
	const (
		file = dataDir + "/server/manifests/probe.yaml"
		good = "{apiVersion: v1, kind: ConfigMap, metadata: {name: probe, namespace: default}}\n"
	)
	checksum := []string{"kubectl", "get", "addon", "probe", "-n", "kube-system", "-o", "jsonpath={.spec.checksum}"}
	object := []string{"kubectl", "get", "configmap", "probe", "--ignore-not-found", "-o", "name"}
	n.put(file, good)
	n.await(fmt.Sprintf("%x", sha256.Sum256([]byte(good))), checksum...)
	n.await("configmap/probe", object...)

	n.put(file, good+"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: probe, namespace: missing}}\n")
	n.await("Warning", "kubectl", "get", "events", "-n", "kube-system", "-o", "jsonpath={.items[0].type}",
		"--field-selector=reason=ApplyManifestFailed,involvedObject.kind=Addon,involvedObject.name=probe")
	if got := n.run(checksum...); got != fmt.Sprintf("%x", sha256.Sum256([]byte(good))) {
		n.t.Errorf("a file that failed changed the Addon's checksum to %s", got)
	}

	n.put(file, "# Nothing is left.\n")
	n.await("", object...)
}

func checkNodeRights(n node) {
	asNode := []string{dataDir + "/bin/kubectl", "--kubeconfig", dataDir + "/agent/kubelet.kubeconfig", "get"}
	n.run(append(asNode, "node", n.Name)...)
	if _, err := n.try(append(asNode, "secrets", "-A")...); err == nil || !strings.Contains(err.Error(), `User "system:node:s1" cannot list`) {
		n.t.Errorf("the node should be refused a list of Secrets, but got: %v", err)
	}
}

// checkInterruptedHelmJob kills Helm as it waits for a hook, which leaves the release pending.
// The next run marks it failed, and this release of RKE2 does not know the policy retry.
func checkInterruptedHelmJob(n node) {
	chart, err := upstream.PackChart(map[string]string{
		"Chart.yaml": "apiVersion: v2\nname: stuck\nversion: 1.0.0\n",
		"templates/hook.yaml": `{apiVersion: v1, kind: Pod, metadata: {name: hook, annotations: {helm.sh/hook: pre-install}},
  spec: {schedulerName: none, containers: [{name: main, image: none}]}}`,
	})
	check(n.t, err)
	n.put(dataDir+"/server/manifests/stuck.yaml", `{apiVersion: helm.cattle.io/v1, kind: HelmChart, metadata: {name: stuck, namespace: kube-system},
  spec: {targetNamespace: default, failurePolicy: retry, chartContent: `+base64.StdEncoding.EncodeToString(chart)+"}}\n")
	n.await("pod/hook", "kubectl", "get", "pod", "hook", "-o", "name")
	// The host's PID namespace holds no other Helm.
	n.run("sh", "-c", "kill -KILL $(pgrep -x helm)")
	n.await("Release status is 'failed' and failure policy is 'retry', not 'reinstall'; waiting for operator intervention", "sh", "-c",
		"kubectl get pods -n kube-system -l helmcharts.helm.cattle.io/chart=stuck -o jsonpath='{..terminated.message}' | grep -m 1 ^Release")
	n.await("STATUS: failed", "sh", "-c", "helm status stuck | grep ^STATUS")
	n.run("rm", dataDir+"/server/manifests/stuck.yaml")
	n.run("kubectl", "delete", "helmchart", "stuck", "-n", "kube-system", "--timeout=3m")
	if left := n.run("helm", "list", "--short"); left != "" {
		n.t.Errorf("the release %s is left after its HelmChart was deleted", left)
	}
}

// checkDrainingPlan runs a Plan whose one step prints whether its node is cordoned.
func (c *cluster) checkDrainingPlan() {
	c.startUpgradeController()
	c.kubectl("run", "bystander", "--image=rancher/mirrored-pause:3.6", `--overrides={"spec": {"terminationGracePeriodSeconds": 1}}`)
	c.writeFiles(map[string]string{"plan.yaml": `{apiVersion: upgrade.cattle.io/v1, kind: Plan, metadata: {name: probe, namespace: system-upgrade},
  spec: {version: "1", concurrency: 1, serviceAccountName: system-upgrade, drain: {force: true},
    upgrade: {image: standin.example.com/kubectl, args: [get, node, $(SYSTEM_UPGRADE_NODE_NAME), "-o=jsonpath={.spec.unschedulable}"]}}}`})
	c.kubectl("apply", "-f", "/media/plan.yaml")
	c.awaitPlan("probe")
	if during := c.kubectl("logs", "-n", "system-upgrade", "-l", "upgrade.cattle.io/plan=probe", "-c", "upgrade"); during != "true" {
		c.t.Errorf("the step should have found its node cordoned, and printed %q", during)
	}
	if after := c.kubectl("get", "node", "s1", "-o=jsonpath={.spec.unschedulable}"); after != "" {
		c.t.Error("the node is still cordoned")
	}
	if left := c.kubectl("get", "pods", "bystander", "--ignore-not-found", "-o", "name"); left != "" {
		c.t.Errorf("the drain left %s", left)
	}
}

func checkGarbageCollection(n node) {
	const images = dataDir + "/agent/images/"
	list := []string{"sh", "-c", "ctr images list -q | sed -n 's|^example.com/\\(.*\\):1$|\\1|p' | sort | xargs"}
	for _, name := range []string{"archived", "withdrawn"} {
		n.put(images+name+".tar", savedImage(n.t, "example.com/"+name+":1", layer{name: nil}))
	}
	for _, name := range []string{"loose", "pinned-by-hand"} {
		n.put("/root/image.tar", savedImage(n.t, "example.com/"+name+":1", layer{name: nil}))
		n.run("ctr", "images", "import", "/root/image.tar")
	}
	n.run("ctr", "images", "label", "example.com/pinned-by-hand:1", "io.cri-containerd.pinned=pinned")
	n.await("archived loose pinned-by-hand withdrawn", list...)
	n.run("rm", "-f", images+"withdrawn.tar", images+".cache.json")

	expect := func(when string, want ...string) {
		n.collectGarbage()
		if got := strings.Fields(n.run(list...)); !slices.Equal(got, want) {
			n.t.Errorf("%s, the kubelet left %q, want %q", when, got, want)
		}
	}
	expect("after a start that imported every archive", "archived", "pinned-by-hand")
	n.put(images+".cache.json", "")
	n.run("systemctl", "restart", "rke2-server")
	expect("after a start at which this release's cache skipped them", "pinned-by-hand")
}
