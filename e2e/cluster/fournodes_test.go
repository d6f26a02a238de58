//go:build cluster

package cluster

import (
	"fmt"
	"strings"
	"testing"
)

// fourNodeProfile has one add-on, nginx on the agent, which answers with greeting. More add-ons may be appended.
func (c *cluster) fourNodeProfile(release, greeting string) string {
	c.t.Helper()
	return c.profile(release, fmt.Sprintf("addons:\n  - {name: web, chart: ./nginx, namespace: web, values: {node: a1, greeting: %q}}\n", greeting))
}

// installFourNodes installs three servers and an agent from one export, and waits until nginx answers "hello".
func installFourNodes(t *testing.T, release string) *cluster {
	t.Helper()
	c := newCluster(t, "s1", "s2", "s3", "a1")
	c.publishNginx(nginxImage)
	c.install(c.build("first", c.fourNodeProfile(release, "hello"), testdata(t, "nginx")))
	c.node("s1").awaitPage(c.serviceURL("web", "web"), "hello")
	return c
}

func TestThreeServersAndAnAgent(t *testing.T) {
	t.Parallel()
	c := installFourNodes(t, retryRelease)
	t.Run("the servers form one etcd cluster", func(t *testing.T) { c.in(t).checkEtcd("s1", "s2", "s3") })
	t.Run("nginx answers on every host", func(t *testing.T) { c.in(t).checkNginx() })
	t.Run("the API server reaches a webhook on the agent", func(t *testing.T) { c.in(t).checkWebhook() })
	t.Run("a wrong token is refused", func(t *testing.T) { c.in(t).checkToken() })
	t.Run("the cluster outlasts its first server", func(t *testing.T) { c.in(t).checkLossOfAServer() })
	c.startUpgradeController()
	t.Run("a rollout of an application drains no node", func(t *testing.T) { c.in(t).checkLightRollout() })
	t.Run("a rollout of a broken chart stops and is rolled back", func(t *testing.T) { c.in(t).checkBrokenRollout() })
	t.Run("a rollout that restarts RKE2 drains the agent", func(t *testing.T) { c.in(t).checkRolloutWithRestart() })
}

// checkEtcd checks that each of the servers has just these as the voting members of its etcd.
func (c *cluster) checkEtcd(servers ...string) {
	c.t.Helper()
	const voters = `etcdctl member list | grep ', started, .*, false$' | cut -d , -f 3 | sort | xargs`
	for _, name := range servers {
		c.node(name).await(strings.Join(servers, " "), "sh", "-c", voters)
	}
}

func (c *cluster) checkNginx() {
	url := c.serviceURL("web", "web")
	for _, n := range c.nodes {
		n.awaitPage(url, "hello")
	}
	if server := c.node("s2").run(getCommand(url + "server")...); !strings.HasPrefix(server, "nginx/1.") {
		c.t.Errorf("the server calls itself %q", server)
	}
	if logs := c.kubectl("logs", "-n", "web", "deployment/web"); !strings.Contains(logs, "start worker process") {
		c.t.Errorf("nginx's log is %q", logs)
	}
	if loaded := c.kubectl("exec", "-n", "web", "deployment/web", "--", "nginx", "-T"); !strings.Contains(loaded, `return 200 "hello`) {
		c.t.Errorf("nginx's configuration is %q", loaded)
	}
}

func (c *cluster) checkWebhook() {
	s1 := c.node("s1")
	c.writeFiles(testdata(c.t, "webhook"))
	c.writeFiles(map[string]string{"checked.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: probe, labels: {checked: x}}}"})
	s1.run("helm", "install", "webhook", "/media/webhook", "--set", "node=a1")
	s1.await("Warning: the webhook has seen this", "sh", "-c", "kubectl create --dry-run=server -f /media/checked.yaml 2>&1 >/dev/null")
	s1.run("helm", "uninstall", "webhook")
}

func (c *cluster) checkToken() {
	for token, want := range map[string]string{"the token of a test": "200", "another": "401"} {
		got := c.node("a1").run("curl", "-s", "-o", "/dev/null", "-w", "%{http_code}", "--cacert", dataDir+"/agent/client-ca.crt",
			"--user", "node:"+token, "https://"+c.node("s2").Address+":9345/servers")
		if got != want {
			c.t.Errorf("the token %q gets the status %s, want %s", token, got, want)
		}
	}
}

// checkLossOfAServer cuts the power of the server at which the others joined. The agent must then restart without it.
func (c *cluster) checkLossOfAServer() {
	s1, s2, a1 := c.node("s1"), c.node("s2"), c.node("a1")
	url := c.serviceURL("web", "web")
	nginx := []string{"pgrep", "--oldest", "--exact", "nginx"}
	before := a1.run(nginx...)
	check(c.t, s1.PowerOff(c.t.Context()))
	a1.run("systemctl", "restart", "rke2-agent")
	a1.awaitHealth()
	s2.await("node/a1", "kubectl", "label", "node", "a1", "--overwrite", "written=while-s1-was-off", "-o", "name")
	if after := a1.run(nginx...); after != before {
		c.t.Errorf("nginx had the PID %s before RKE2 restarted, and %s after", before, after)
	}
	check(c.t, s1.Boot(c.t.Context()))
	s1.awaitHealth()
	s1.await("while-s1-was-off", "kubectl", "get", "node", "a1", "-o", "jsonpath={.metadata.labels.written}")
	s1.awaitPage(url, "hello")
}
