//go:build cluster

package cluster

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// buildRenewal builds the sites here and elsewhere into /media/NAME. Every build has the same source directory, and so
// the same record of the sites' revisions. more is appended to the profile.
func (c *cluster) buildRenewal(name, greeting, more string) {
	c.t.Helper()
	const site = "apiVersion: bundler/site/v1\nname: %s\naddons: [{name: web, values: {greeting: %q}}]\n"
	c.writeFiles(under("renewal", testdata(c.t, "nginx")))
	c.writeFiles(under("renewal", map[string]string{
		"site.yaml":            c.fourNodeProfile(retryRelease, "no site") + "sites: [sites/]\n" + more,
		"sites/here.yaml":      fmt.Sprintf(site, "here", greeting),
		"sites/elsewhere.yaml": fmt.Sprintf(site, "elsewhere", "another site's greeting"),
	}))
	c.bundler("build", "renewal/site.yaml", "-o", name, "--key", "site.key")
}

// revisionsRun returns, for each node, the revision of the site file in each switch that it has made.
func (c *cluster) revisionsRun() string {
	c.t.Helper()
	var all []string
	for _, n := range c.nodes {
		var status struct {
			Switches []struct{ To struct{ SiteRevision int } }
		}
		check(c.t, json.Unmarshal([]byte(n.run("bundler-node", "status", "--json")), &status))
		revisions := n.Name + ":"
		for _, each := range status.Switches {
			revisions += fmt.Sprint(" ", each.To.SiteRevision)
		}
		all = append(all, revisions)
	}
	return strings.Join(all, "; ")
}

// awaitJobLog waits until a Job of the Plan has logged all the texts.
func (c *cluster) awaitJobLog(plan string, texts ...string) {
	c.t.Helper()
	eventually(c.t, fmt.Sprintf("a Job of %s says %q", plan, texts), func() error {
		log, _ := c.nodes[0].try("kubectl", "logs", "--namespace", "system-upgrade", "--selector", "upgrade.cattle.io/plan="+plan, "--container", "upgrade", "--tail", "-1")
		if slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(log, text) }) {
			return fmt.Errorf("the log is:\n%s", log)
		}
		return nil
	})
}

func TestThePlansRenewASiteFile(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "s1", "a1")
	c.publishNginx(nginxImage)
	c.buildRenewal("first", "hello", "")
	for _, n := range c.nodes {
		n.apply("/media/first", "--site", "/media/first/sites/here.site")
	}
	s1, a1 := c.node("s1"), c.node("a1")
	a1.awaitHealth()
	url := c.serviceURL("web", "web")
	s1.awaitPage(url, "hello")
	c.startUpgradeController()
	undisturbed := func() string {
		return c.bystander() + s1.run("systemctl", "show", "-p", "MainPID", "rke2-server") + a1.run("systemctl", "show", "-p", "MainPID", "rke2-agent")
	}
	before := undisturbed()

	t.Log("new values reach the chart with no bundle, no restart and no drain")
	c.buildRenewal("second", "hello again", "")
	c.startPlans("second-plans", "--site", "second/sites")
	c.awaitRollout()
	s1.awaitPage(url, "hello again")
	wantSame(t, "the revisions", c.revisionsRun(), "s1: 1 2; a1: 1 2")
	wantSame(t, "the pod beside the application, and RKE2's processes", undisturbed(), before)

	t.Log("values that break the add-on stop at the server, which goes back")
	c.buildRenewal("broken", `an " unmatched quote`, "")
	c.startPlans("broken-plans", "broken/sites/here.site", "--wait", "20s")
	c.awaitJobLog("bundler-servers", "was rolled back from revision 3 of site here, and is healthy again")
	wantSame(t, "the revisions", c.revisionsRun(), "s1: 1 2 3 2; a1: 1 2")
	s1.awaitPage(url, "hello again")

	t.Log("an upgrade with a corrected file waits until its new secret is supplied")
	c.buildRenewal("last", "hello at last", "secrets: [{name: licence, path: /etc/licence}]\n")
	c.startRollout("last", "--site", "last/sites")
	c.awaitJobLog("bundler-stage", "licence", "apply failed on the node")
	c.writeFiles(map[string]string{"secrets/licence": "open sesame"})
	for _, n := range c.nodes {
		// The failing Job is repeated meanwhile, and may hold the node's lock.
		eventually(t, n.Name+" takes the secret", func() error {
			_, err := n.try(applyCommand("/media/last", "--stage", "--site", "/media/last/sites/here.site", "--secrets", "/media/secrets")...)
			return err
		})
	}
	c.awaitRollout()
	s1.awaitPage(url, "hello at last")
	wantSame(t, "the revisions", c.revisionsRun(), "s1: 1 2 3 2 4; a1: 1 2 4")
	wantSame(t, "the agent's secret", a1.run("cat", "/etc/licence"), "open sesame")
}
