//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"testing"
)

// fleetProfile takes RKE2's release and a value of the add-on greeter.
const fleetProfile = `apiVersion: bundler/v1
name: fleet
rke2: {version: %s}
network: {provider: none}
cniPlugins: {version: ` + cniVersion + `}
sites: [sites/]
secrets: [{name: db, secret: {namespace: default, name: db, key: password}}]
addons: [{name: greeter, chart: ./greeter, values: {edition: %s}}]
`

// writeSite writes a site whose cluster is this one server.
func (c *cluster) writeSite(name string, n node, values string) {
	c.t.Helper()
	c.writeFiles(map[string]string{"fleet/sites/" + name + ".yaml": fmt.Sprintf(
		"apiVersion: bundler/site/v1\nname: %s\ncluster: {nodes: [{name: %s, address: %s/24}]}\naddons: [{name: greeter, values: {%s}}]\n", name, n.Name, n.Address, values)})
}

// awaitGreeter waits until the node is healthy, and its own cluster's greeter answers with page.
func (n node) awaitGreeter(page string) {
	n.t.Helper()
	n.await(page, "sh", "-c", `curl -fsS --max-time 2 "http://$(kubectl get service greeter -o 'jsonpath={.spec.clusterIP}')/"`)
	n.awaitHealth()
}

func TestTwoSitesFromOneBundle(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "s1", "s2")
	berlin, paris := c.node("s1"), c.node("s2")
	publishRelease(t, retryRelease)
	c.publishWeb(appImage1, "1", 0)
	c.publishWeb(appImage2, "2", 0)
	c.writeFiles(under("fleet", testdata(t, "greeter")))
	c.writeFiles(map[string]string{"fleet/fleet.yaml": fmt.Sprintf(fleetProfile, retryRelease, "first"), "berlin/db": "geheim", "paris/db": "pour-vous"})
	c.writeSite("berlin", berlin, "greeting: hallo")
	c.writeSite("paris", paris, "greeting: salut, image: "+appImage2)
	c.bundler("build", "fleet/fleet.yaml", "-o", "v1", "--key", "site.key")
	check(t, os.WriteFile(c.media("v1.lock"), readFile(t, c.media("fleet"), "fleet.lock"), 0o644))

	berlin.apply("/media/v1", "--site", "/media/v1/sites/berlin.site", "--secrets", "/media/berlin")
	paris.apply("/media/v1", "--site", "/media/v1/sites/paris.site", "--secrets", "/media/paris")
	berlin.awaitGreeter("1.0.0 first hallo geheim")
	paris.awaitGreeter("1.0.0 first salut pour-vous")
	for n, image := range map[node]string{berlin: appImage1, paris: appImage2} {
		n.await(n.Address, "kubectl", "get", "nodes", "-o", `jsonpath={.items[*].status.addresses[?(@.type=="InternalIP")].address}`)
		n.await(image, "kubectl", "get", "deployment", "greeter", "-o", "jsonpath={..image}")
	}

	// One delta changes the chart and the profile's values. The nodes get neither a site file nor secrets with it.
	c.writeFiles(map[string]string{
		"fleet/fleet.yaml":         fmt.Sprintf(fleetProfile, retryRelease, "second"),
		"fleet/greeter/Chart.yaml": "{apiVersion: v2, name: greeter, version: 1.1.0}\n",
	})
	c.bundler("build", "fleet/fleet.yaml", "-o", "v2", "--key", "site.key")
	c.bundler("export", "v2", "--since", "v1.lock", "-o", "delta.tar")
	for _, n := range c.nodes {
		n.run("bundler-node", "apply", "/media/delta.tar", "--key", "/media/site.pub")
	}
	berlin.awaitGreeter("1.1.0 second hallo geheim")
	paris.awaitGreeter("1.1.0 second salut pour-vous")

	// One site renews its file alone, and goes back. RKE2 runs throughout.
	rke2PID := []string{"systemctl", "show", "--property", "MainPID", "rke2-server"}
	before := berlin.run(rke2PID...)
	c.writeSite("berlin", berlin, "greeting: moin")
	c.bundler("build", "fleet/fleet.yaml", "-o", "v3", "--key", "site.key")
	berlin.run("bundler-node", "apply", "--site", "/media/v3/sites/berlin.site", "--key", "/media/site.pub")
	berlin.awaitGreeter("1.1.0 second moin geheim")
	wantTexts(t, berlin.status(), "active generation 3", "site berlin, revision")
	berlin.run("bundler-node", "rollback")
	berlin.awaitGreeter("1.1.0 second hallo geheim")
	wantSame(t, "RKE2's process", berlin.run(rke2PID...), before)
	for _, n := range c.nodes {
		n.run("bundler-node", "status", "--check")
	}
}
