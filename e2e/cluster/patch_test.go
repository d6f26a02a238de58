//go:build cluster

package cluster

import (
	"fmt"
	"path"
	"strings"
	"testing"
)

// The released version installs the node, so the first patch starts from a bundle that does not list its images.
func TestPodsRunFromArchivesThatAPatchRebuilt(t *testing.T) {
	t.Parallel()
	s := appSite{newCluster(t, "s1"), helm4Release}
	n := s.node("s1")
	s.publishWeb(appImage1, "1", 0)
	s.publishWeb(appImage2, "2", 0)
	s.use(releasedPrograms(t))
	first := s.bundle(app("web", "node: s1"))
	s.install(first)
	s.use(currentPrograms(t))

	t.Log("apply takes a patch, from an archive with plain layers")
	s.release = retryRelease
	second := s.bundle(app("web", "node: s1, image: "+appImage2))
	n.apply(s.patch(first, second))
	n.awaitHealth()
	s.checkRebuilt()
	// The Job that installs this runs from the rebuilt archive too.
	s.awaitApp("web", "2")

	t.Log("the Plans carry a patch from that rebuilt archive to one with gzip layers")
	s.startUpgradeController()
	s.release = gzipRelease
	third := s.bundle(app("web", "node: s1"))
	s.startPlans("patch-plans", path.Base(s.patch(second, third)))
	s.awaitPlan("bundler-stage")
	s.awaitPlan("bundler-servers")
	n.awaitHealth()
	s.checkRebuilt()
	s.awaitApp("web", "1")
}

// patch exports a patch between two exports, and returns the path at which hosts find it.
func (c *cluster) patch(old, next string) string {
	c.t.Helper()
	name := "patch-to-" + path.Base(next)
	c.bundler("export", path.Base(next), "--since", path.Base(old), "--patch", "-o", name)
	if patch, whole := len(readFile(c.t, c.media(name))), len(readFile(c.t, c.media(path.Base(next)))); patch > whole/10 {
		c.t.Fatalf("the patch has %d bytes, and the whole bundle %d", patch, whole)
	}
	return "/media/" + name
}

// checkRebuilt checks that the node has only an archive of its own making, and that RKE2 and a pod run from it.
func (s appSite) checkRebuilt() {
	s.t.Helper()
	n, tag := s.nodes[0], strings.ReplaceAll(s.release, "+", "-")
	listed := n.run("sh", "-c", "sha256sum "+dataDir+"/agent/images/rke2-images-*")
	// An archive's name has the start of upstream's digest.
	if digest, name, _ := strings.Cut(listed, " "); strings.Contains(name, "\n") || strings.Contains(name, digest[:12]) {
		s.t.Fatalf("the node should have one archive, with other bytes than upstream's:\n%s", listed)
	}
	wantTexts(s.t, n.run("readlink", dataDir+"/bin"), "/data/"+tag+"-")
	pod := strings.ReplaceAll(tag, ".", "-")
	image := fmt.Sprintf("--image=rancher/hardened-kubernetes:%s-build20251210", tag)
	s.kubectl("run", pod, image, "--image-pull-policy=Never", "--restart=Never")
	n.await(s.release, "kubectl", "logs", pod)
	wantTexts(s.t, n.status(), "drift none")
}
