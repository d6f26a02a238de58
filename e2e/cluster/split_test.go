//go:build cluster

package cluster

import (
	"strings"
	"testing"
)

func TestOneServerRunsEtcdAndAnotherTheControlPlane(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "s1", "s2")
	c.publishNginx(nginxImage)
	split := strings.NewReplacer(
		"bootstrap: true", "config: {disable-apiserver: true, disable-controller-manager: true, disable-scheduler: true}",
		"bootstrap: false", "config: {disable-etcd: true}",
	)
	build := func(name, release string) string {
		addons := "addons:\n  - {name: web, chart: ./nginx, namespace: web, values: {node: s2, greeting: " + name + "}}\n"
		return c.build(name, split.Replace(c.profile(release, addons)), testdata(t, "nginx"))
	}
	first, etcd, plane := build("first", helm3Release), c.node("s1"), c.node("s2")

	etcd.apply(first)
	if _, err := etcd.try("bundler-node", "health"); err == nil || !strings.Contains(err.Error(), "runs no API server") {
		t.Errorf("without a control plane, health gives %v", err)
	}
	plane.apply(first)
	plane.awaitHealth()
	etcd.awaitHealth()
	etcd.await("s1", "kubectl", "get", "nodes", "-l", "node-role.kubernetes.io/etcd", "-o", "jsonpath={.items[*].metadata.name}")
	etcd.await("s2", "kubectl", "get", "nodes", "-l", "node-role.kubernetes.io/control-plane", "-o", "jsonpath={.items[*].metadata.name}")
	url := c.serviceURL("web", "web")

	next := build("next", nextMinorRelease)
	etcd.apply(next, "--stage")
	plane.apply(next, "--stage")
	plane.refuses([]string{"bundler-node", "activate"}, "first upgrade s1")
	wantTexts(t, etcd.run("bundler-node", "activate"), "/var/lib/bundler/snapshots/")
	// It is healthy although the cluster still runs the add-on of the first bundle.
	etcd.awaitHealth()
	plane.awaitPage(url, "first")
	plane.run("bundler-node", "activate")
	plane.awaitHealth()
	plane.awaitPage(url, "next")
	etcd.refuses([]string{"bundler-node", "rollback", "--rejoin"}, "--restore-etcd")
}
