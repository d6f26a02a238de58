//go:build cluster

package cluster

import (
	"path/filepath"
	"strings"
)

// startUpgradeController runs the stand-in for system-upgrade-controller. It is in no bundle, so no switch disturbs it.
func (c *cluster) startUpgradeController() {
	c.t.Helper()
	controller := layer{"controller": readFile(c.t, setUp, "bin/upgrade-controller")}
	c.writeFiles(map[string]string{
		"upgrade-controller.yaml": string(readFile(c.t, "testdata/upgrade-controller.yaml")),
		"upgrade-controller.tar":  savedImage(c.t, "standin.example.com/upgrade-controller:1", controller, "/controller"),
		// A Job has the host's files at /host, so this image needs only the loader that kubectl names.
		"kubectl.tar": savedImage(c.t, "standin.example.com/kubectl:1", loader(c.t), "/host"+standinDir+"/kubectl"),
	})
	c.importImages("standin.example.com/upgrade-controller", "upgrade-controller.tar", "kubectl.tar")
	c.kubectl("apply", "-f", "/media/upgrade-controller.yaml")
	c.kubectl("rollout", "status", "-n", "system-upgrade", "deployment/system-upgrade-controller", "--timeout="+patience.String())
}

// importImages copies archives from /media into each node's images directory, and waits until an image's name contains last.
// RKE2 imports archives by name, so that should be an image of the archive that sorts last.
func (c *cluster) importImages(last string, archives ...string) {
	c.t.Helper()
	for _, n := range c.nodes {
		for _, archive := range archives {
			n.run("sh", "-c", `cp "$1" "$2.part" && mv "$2.part" "$2"`, "sh", "/media/"+archive, dataDir+"/agent/images/"+strings.ReplaceAll(archive, "/", "-"))
		}
	}
	for _, n := range c.nodes {
		n.await("", "sh", "-c", "ctr images list -q | grep -qF "+last)
	}
}

// startRollout runs `bundler plans` on the bundle that build made under name, carries its image to the nodes, and applies its Plans.
func (c *cluster) startRollout(name string, flags ...string) {
	c.t.Helper()
	c.startPlans(name+"-plans", append([]string{name + "/oci"}, flags...)...)
}

// startPlans is startRollout for any arguments of `bundler plans`, which writes into dir.
func (c *cluster) startPlans(dir string, args ...string) {
	c.t.Helper()
	program := filepath.Join(string(c.programs), "bundler-node")
	c.bundler(append([]string{"plans", "-o", dir, "--key", "site.key", "--node-binary", program, "--image", "registry.example.com/rollout", "--archive"}, args...)...)
	archives, err := filepath.Glob(c.media(dir + "/*.tar"))
	if err != nil || len(archives) != 1 {
		c.t.Fatalf("bundler plans should have written one archive, and wrote %q: %v", archives, err)
	}
	_, image, _ := strings.Cut(string(readFile(c.t, c.media(dir), "plans.yaml")), "image: ")
	c.importImages(strings.Fields(image)[0], dir+"/"+filepath.Base(archives[0]))
	c.kubectl("apply", "-f", "/media/"+dir+"/plans.yaml")
}

// awaitPlan waits until a Plan, such as bundler-servers, is done on all its nodes at its present version.
func (c *cluster) awaitPlan(name string) {
	c.t.Helper()
	get := func(template string) []string {
		return []string{"kubectl", "get", "plan", name, "-n", "system-upgrade", "-o", "jsonpath=" + template}
	}
	version := c.nodes[0].run(get("{.spec.version}")...)
	c.nodes[0].await(version+" True", get(`{.status.latestVersion} {.status.conditions[?(@.type=="Complete")].status}`)...)
}
