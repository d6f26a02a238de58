//go:build cluster

package cluster

import (
	"strings"
	"testing"
)

func TestRollingBackAMinorUpgradeRestoresEtcd(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "s1", "s2")
	c.publishNginx(nginxImage)
	build := func(name, release string) string {
		addons := "addons:\n  - {name: web, chart: ./nginx, namespace: web, values: {greeting: " + name + "}}\n"
		return c.build(name, c.profile(release, addons), testdata(t, "nginx"))
	}
	s1, s2 := c.node("s1"), c.node("s2")
	versions := []string{"kubectl", "get", "nodes", "-o", "jsonpath={.items[*].status.nodeInfo.kubeletVersion}"}

	c.install(build("old", helm3Release))
	url := c.serviceURL("web", "web")
	s2.awaitPage(url, "old")
	c.kubectl("create", "configmap", "before")

	c.install(build("new", nextMinorRelease))
	s1.await(nextMinorRelease+" "+nextMinorRelease, versions...)
	s2.awaitPage(url, "new")
	c.kubectl("create", "configmap", "after")

	s1.run("bundler-node", "rollback")
	s2.run("bundler-node", "rollback")
	s1.awaitHealth()
	s2.awaitHealth()
	c.checkEtcd("s1", "s2")
	s1.await(helm3Release+" "+helm3Release, versions...)
	for _, n := range c.nodes {
		if kept := n.run("kubectl", "get", "configmaps", "-o", "name"); !strings.Contains(kept, "/before") || strings.Contains(kept, "/after") {
			t.Errorf("%s should have the data from before the upgrade, and none from after, but it lists:\n%s", n.Name, kept)
		}
		n.awaitPage(url, "old")
	}
}
