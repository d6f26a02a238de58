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
	c := installFourNodes(t, retryRelease)
	t.Run("the servers form one etcd cluster", func(t *testing.T) { c.in(t).checkEtcd("s1", "s2", "s3") })
	t.Run("nginx answers on every host", func(t *testing.T) { c.in(t).checkNginx() })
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
