//go:build cluster

package cluster

import (
	"strings"
	"testing"
)

// installByHand sets a node up with no bundler-node, from RKE2's own files in the extracted tree.
func (n node) installByHand(role, config string) {
	n.t.Helper()
	n.run("sh", "-ec", `cd /media/tree; mkdir -p /etc/rancher/rke2
		cp -a --parents usr/local/bin usr/local/lib/systemd opt/cni ./`+dataDir+`/agent/images /`)
	n.put("/etc/rancher/rke2/config.yaml", "token: the token of a test\nnode-ip: "+n.Address+"\n"+config)
	n.run("systemctl", "enable", "--now", "--no-block", "rke2-"+role)
}

// Each part follows its section of docs/guides/runbooks.md.
func TestRunbooksOnAClusterThatWasSetUpByHand(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "s1", "a1", "a2")
	listed := *c
	listed.nodes = c.nodes[:2]
	profile := func() string { return listed.profile(retryRelease, "") }
	bundle := c.build("site", profile())
	c.bundler("extract", "site", "tree")
	c.node("s1").installByHand("server", "cni: none\n")
	c.node("a1").installByHand("agent", "server: https://192.0.2.11:9345\n")
	nodes := func(t *testing.T, want string) {
		c.in(t).node("s1").await(want, "kubectl", "get", "nodes", "-o", `jsonpath={range .items[*]}{.metadata.name}={.status.addresses[0].address},{end}`)
	}
	nodes(t, "a1=192.0.2.21,s1=192.0.2.11,")
	c.node("s1").createObject("early")

	t.Run("it is adopted", func(t *testing.T) {
		c := c.in(t)
		other := c.build("other", strings.Replace(profile(), "provider: none", "provider: none, podCIDR: 10.60.0.0/16", 1))
		c.node("s1").refuses(applyCommand(other), "cluster-cidr from 10.42.0.0/16 to 10.60.0.0/16")
		for _, n := range c.nodes[:2] {
			n.apply(bundle, "--dry-run")
			n.apply(bundle)
			n.awaitHealth()
		}
		c.node("s1").wantObjects("early")
	})
	t.Run("a node is added", func(t *testing.T) {
		a2 := c.in(t).node("a2")
		a2.refuses(applyCommand(bundle), "--role agent")
		// With no address in the inventory, RKE2 takes the one on the default route, which the bundle's unit adds.
		a2.apply(bundle, "--role", "agent")
		a2.awaitHealth()
		nodes(t, "a1=192.0.2.21,a2=192.0.2.22,s1=192.0.2.11,")
	})
	t.Run("an agent changes its address", func(t *testing.T) {
		a1 := c.in(t).node("a1")
		a1.moveTo("192.0.2.31")
		bundle = c.in(t).build("moved", profile())
		a1.refuses(applyCommand(bundle), "--reconfigure")
		a1.apply(bundle, "--reconfigure")
		a1.awaitHealth()
		nodes(t, "a1=192.0.2.31,a2=192.0.2.22,s1=192.0.2.11,")
	})
	t.Run("the token is rotated", func(t *testing.T) {
		c := c.in(t)
		s1 := c.node("s1")
		c.writeFiles(map[string]string{"token": "a new token\n"})
		s1.refuses(applyCommand(bundle), "rke2 token rotate")
		s1.run("rke2", "token", "rotate", "--token", "the token of a test", "--new-token", "a new token")
		s1.apply(bundle, "--reconfigure")
		s1.awaitHealth()
		for _, n := range c.nodes[1:] {
			n.apply(bundle)
			n.awaitHealth()
		}
		for token, want := range map[string]string{"the token of a test": "401", "a new token": "200"} {
			s1.await(want, "curl", "-sk", "-o", "/dev/null", "-w", "%{http_code}", "--user", "node:"+token, "https://127.0.0.1:9345/servers")
		}
		s1.wantObjects("early")
	})
	t.Run("a lone server that loses its data starts no empty cluster", func(t *testing.T) {
		s1 := c.in(t).node("s1")
		s1.run("sh", "-ec", "rke2-killall.sh; mv "+dataDir+"/server/db/etcd/member /root/lost; systemctl start --no-block rke2-server")
		s1.await("", "sh", "-c", "journalctl -u rke2-server | grep -q 'has had etcd data, and has lost it'")
		s1.awaitComplaint("has lost it")
		s1.run("sh", "-ec", "test ! -e "+dataDir+"/server/db/etcd/member; mv /root/lost "+dataDir+"/server/db/etcd/member")
		s1.awaitHealth()
		s1.wantObjects("early")
	})
}
