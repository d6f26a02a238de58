//go:build cluster

package cluster

import (
	"strings"
	"testing"
)

// refuses runs a command that must exit with 2 and say all of these.
func (n node) refuses(argv []string, texts ...string) {
	n.t.Helper()
	result := n.result(argv...)
	if result.Code != 2 || lacking(result.Stderr, texts) != nil {
		n.t.Fatalf("on %s, %q should refuse with %q, but it exits with %d: %s%s", n.Name, argv, texts, result.Code, result.Stdout, result.Stderr)
	}
}

// wantObjects checks which ConfigMaps the cluster has, as this server sees it.
func (n node) wantObjects(names string) {
	n.t.Helper()
	n.await(names, "kubectl", "get", "configmaps", "-l", "mine", "-o", "jsonpath={.items[*].metadata.name}")
}

func (n node) createObject(name string) {
	n.t.Helper()
	n.run("kubectl", "create", "configmap", name)
	n.run("kubectl", "label", "configmap", name, "mine=yes")
}

// moveTo gives the host another address, as its owner would.
func (n node) moveTo(address string) {
	n.t.Helper()
	n.run("sh", "-ec", "ip address del "+n.Address+"/24 dev eth0; ip address add "+address+"/24 dev eth0")
	n.Address = address
}

// Each part follows its section of docs/guides/runbooks.md.
func TestThreeServersKeepTheirData(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "s1", "s2", "s3")
	c.publishNginx(nginxImage)
	build := func(c *cluster, name, release string) string {
		addons := "addons:\n  - {name: web, chart: ./nginx, namespace: web, values: {node: s2, greeting: " + release[:5] + "}}\n"
		return c.build(name, c.profile(release, addons), testdata(t, "nginx"))
	}
	first := build(c, "first", helm3Release)
	c.install(first)
	c.node("s1").createObject("early")

	t.Run("the dead bootstrap server is replaced", func(t *testing.T) { c.in(t).checkReplacement(first) })
	t.Run("the cluster goes back a minor version", func(t *testing.T) { c.in(t).checkWayBack(build(c.in(t), "next", nextMinorRelease)) })
	t.Run("a server changes its address", func(t *testing.T) {
		s2, s3 := c.in(t).node("s2"), c.in(t).node("s3")
		s3.run("rke2-killall.sh")
		s2.run("kubectl", "delete", "node", "s3")
		s3.moveTo("192.0.2.33")
		s3.run("mv", dataDir+"/server/db", "/root/db-before-the-move")
		moved := build(c.in(t), "moved", helm3Release)
		s3.refuses(applyCommand(moved, "--join"), `the address from "192.0.2.13" to "192.0.2.33"`)
		s3.apply(moved, "--reconfigure", "--join")
		s3.awaitHealth()
		c.in(t).checkEtcd("s1", "s2", "s3")
		s3.wantObjects("early")
		s2.await("192.0.2.33", "kubectl", "get", "node", "s3", "-o", "jsonpath={.status.addresses[0].address}")
	})
}

// checkReplacement passes no flag, so the new machine must find its cluster by itself.
func (c *cluster) checkReplacement(bundle string) {
	s1, s2 := c.node("s1"), c.node("s2")
	check(c.t, s1.PowerOff(c.t.Context()))
	s2.await(`node "s1" deleted`, "kubectl", "delete", "node", "s1")
	c.checkEtcd("s2", "s3")
	check(c.t, s1.Wipe())
	check(c.t, s1.Boot(c.t.Context()))
	wantTexts(c.t, s1.apply(bundle), "it joins a cluster")
	s1.awaitHealth()
	if members := s1.run("etcdctl", "member", "list"); strings.Count(members, "\n") != 2 {
		c.t.Fatalf("s1 is in another cluster, whose members are:\n%s", members)
	}
	c.checkEtcd("s1", "s2", "s3")
	s1.wantObjects("early")
}

// checkWayBack restores on a server that is not the bootstrap node.
func (c *cluster) checkWayBack(next string) {
	s1, s2, s3 := c.node("s1"), c.node("s2"), c.node("s3")
	versions := func(release string) {
		s2.await(strings.Repeat(" "+release, 3)[1:], "kubectl", "get", "nodes", "-o", "jsonpath={.items[*].status.nodeInfo.kubeletVersion}")
	}
	url := c.serviceURL("web", "web")
	for _, n := range c.nodes {
		n.apply(next, "--stage")
	}
	for _, n := range []node{s2, s1, s3} {
		n.run("bundler-node", "activate")
		n.awaitHealth()
	}
	versions(nextMinorRelease)
	s1.awaitPage(url, "v1.35")
	s1.createObject("late")

	s2.refuses([]string{"bundler-node", "rollback"}, "--restore-etcd", "--rejoin")
	s2.refuses([]string{"bundler-node", "rollback", "--restore-etcd"}, "a server answers at https://192.0.2.1")
	for _, n := range c.nodes {
		n.run("systemctl", "stop", "rke2-server")
	}
	s2.run("bundler-node", "rollback", "--restore-etcd")
	s2.await("active", "systemctl", "is-active", "rke2-server")
	for _, n := range []node{s1, s3} {
		n.run("bundler-node", "rollback", "--rejoin")
		n.await("active", "systemctl", "is-active", "rke2-server")
	}
	c.checkEtcd("s1", "s2", "s3")
	versions(helm3Release)
	for _, n := range c.nodes {
		n.awaitHealth()
		n.wantObjects("early")
		n.awaitPage(url, "v1.34")
	}
}
