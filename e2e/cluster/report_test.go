//go:build cluster

package cluster

import (
	"strings"
	"testing"
)

// leakyChart renders at the build, but fails in a cluster with an error that gives a password away.
var leakyChart = map[string]string{
	"Chart.yaml": "apiVersion: v2\nname: leaky\nversion: 1.0.0\n",
	"templates/login.yaml": `{{ if lookup "v1" "Namespace" "" "kube-system" }}{{ fail "no login with password=918273645" }}{{ end }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: leaky}}`,
}

func TestHostChecksAndTheReport(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "s1", "a1")
	bundle := c.build("first", c.profile(retryRelease, "addons:\n  - {name: leaky, chart: ./leaky, namespace: apps}\n"), under("leaky", leakyChart))
	s1, a1 := c.node("s1"), c.node("a1")

	t.Log("every fault in the settings is refused at once")
	const dropIn = "/etc/rancher/rke2/config.yaml.d/50-mine.yaml"
	a1.run("mkdir", "-p", "/etc/rancher/rke2/config.yaml.d")
	check(t, a1.WriteFile(t.Context(), dropIn, []byte("node-ip: 192.0.2.99\nserver: https://192.0.2.21:9345\nresolv-conf: /etc/absent\n"), 0o600))
	refused := a1.result(applyCommand(bundle)...)
	if refused.Code != 2 {
		t.Errorf("apply ended with %d", refused.Code)
	}
	mentions(t, refused.Stderr, "is 192.0.2.99, but its interfaces hold 192.0.2.21", "would wait for itself", "names /etc/absent")
	a1.run("rm", dropIn)

	t.Log("a node may come before its server")
	mentions(t, a1.apply(bundle), "192.0.2.11:9345 does not answer yet")
	s1.apply(bundle)
	a1.awaitHealth()
	s1.await("failed", "sh", "-c", "kubectl logs -n kube-system job/helm-install-leaky | grep -q 918273645 && echo failed")

	const scrubbed = "no login with password=[removed]"
	mentions(t, reportOf(s1), "helm-install-leaky", scrubbed, `"name": "leaky"`, "node-name: s1", "192.0.2.11/24", "rke2-server.service")
	mentions(t, reportOf(a1), "cluster/nodes.txt <==\nNAME", "cluster/pods.txt <==", "cluster/jobs.txt: only a server")

	t.Log("with the cluster down, the logs come from the node")
	for _, n := range c.nodes {
		n.run("systemctl", "stop", "rke2-*", "static-*")
	}
	mentions(t, reportOf(s1)+reportOf(a1), "cluster/nodes.txt: kubectl", scrubbed, "_helm-install-leaky-", "is not active")
}

// reportOf returns all the text of the node's report, having checked it for the secrets that the cluster has.
func reportOf(n node) string {
	n.t.Helper()
	n.run("bundler-node", "report", "-o", "/root/report.tar.gz")
	text := n.run("sh", "-ec", `cd "$(mktemp -d)"; tar -xzf /root/report.tar.gz; find bundler-report -type f -exec tail -n +1 {} +`)
	for _, secret := range []string{"the token of a test", "918273645", "PRIVATE KEY"} {
		if strings.Contains(text, secret) {
			n.t.Errorf("the report of %s holds %q", n.Name, secret)
		}
	}
	return text
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in\n%.3000s", part, text)
		}
	}
}
