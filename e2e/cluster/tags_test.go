//go:build cluster

package cluster

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/bundler/bundler/pkg/store"
)

// This release loses pins if its image cache is on.
func TestImagesAndAddonsOnTwoNodes(t *testing.T) {
	t.Parallel()
	s := newAppSite(t, helm3Release, "s1", "a1")
	s.part("a tag moves only at a switch", checkMovedTag)
	s.part("an abandoned stage leaves nothing wrong", checkAbandonedStage)
	s.part("a digest arrives at staging though its tag must wait", checkPinnedTag)
	s.part("a small change costs its own size", checkLightRelease)
	s.part("the kubelet collects nothing that is needed", checkNothingCollected)
	s.part("an add-on that leaves keeps its images", checkLeftAddon)
	s.part("rollback undoes manifests that were applied in part", checkRollbackOfManifests)
	s.part("an absent add-on is uninstalled", checkAbsentAddon)
}

func digestCommand(name string) []string {
	return []string{"sh", "-c", `ctr images list "name==$1" | tail -n +2 | awk '{print $3}'`, "sh", name}
}

// wantDigest checks what a name stands for in the node's containerd, once RKE2 has had its turn at the archives.
func (n node) wantDigest(when, name string, want store.Digest) {
	n.t.Helper()
	// RKE2 takes archives in order, so it is done with the others once it has imported one that comes last.
	marker := fmt.Sprintf("example.com/marker:%s", n.run("date", "+%s%N"))
	file := dataDir + "/agent/images/zz-" + marker[strings.Index(marker, ":")+1:] + ".tar"
	n.put(file, savedImage(n.t, marker, layer{"name": []byte(marker)}))
	n.await(marker, "ctr", "images", "list", "-q", "name=="+marker)
	n.run("rm", file)
	wantSame(n.t, when+", "+name, n.run(digestCommand(name)...), string(want))
}

func checkMovedTag(s appSite) {
	const tag = "registry.example.com/moved:stable"
	server, agent, addon := s.node("s1"), s.node("a1"), app("moved", "node: a1, image: "+tag)
	old := s.publishWeb(tag, "old", 0)
	s.install(s.bundle(addon))
	s.awaitApp("moved", "old")
	rebuilt := s.publishWeb(tag, "rebuilt", 0)
	next := s.bundle(addon)
	for _, n := range s.nodes {
		n.apply(next, "--stage")
	}
	agent.wantDigest("after staging", tag, old)

	server.run("bundler-node", "activate")
	const stale = "Deployment default/moved still runs the old content of " + tag
	wantTexts(s.t, agent.run("bundler-node", "activate"), stale)
	agent.wantDigest("after the switch", tag, rebuilt)
	wantTexts(s.t, agent.status(), stale, "drift none")
	s.kubectl("rollout", "restart", "deployment/moved")
	s.awaitApp("moved", "rebuilt")

	agent.run("ctr", "images", "tag", "--force", "docker.io/rancher/mirrored-pause:3.6", tag)
	wantTexts(s.t, agent.status(), "in containerd, "+tag+" is ", ", not "+rebuilt.Short())
	agent.apply(next)
	agent.wantDigest("after a repair", tag, rebuilt)

	wantTexts(s.t, agent.run("bundler-node", "rollback"), stale)
	agent.wantDigest("after a rollback", tag, old)
	agent.apply(next, "--stage")
	check(s.t, agent.PowerOff(s.t.Context()))
	check(s.t, agent.Boot(s.t.Context()))
	agent.awaitHealth()
	agent.wantDigest("after a reboot with the other content staged", tag, old)
	s.awaitApp("moved", "old")
}

func checkAbandonedStage(s appSite) {
	const tag = "registry.example.com/abandoned:stable"
	n, addon := s.node("a1"), app("abandoned", "replicas: 0, image: "+tag)
	old := s.publishWeb(tag, "old", 0)
	first := s.bundle(addon)
	n.apply(first)
	n.wantDigest("at first", tag, old)
	s.publishWeb(tag, "abandoned", 0)
	n.apply(s.bundle(addon), "--stage")
	n.wantDigest("after staging", tag, old)
	s.publishWeb(tag, "old", 0)
	n.apply(s.bundle(addon, app("abandoned-too", "replicas: 0")))
	n.wantDigest("after another bundle", tag, old)
}

// checkPinnedTag activates the server alone, so that the agent must run what it has only staged.
func checkPinnedTag(s appSite) {
	const tag = "registry.example.com/pinned:stable"
	pinnedTo := func(page string) (string, store.Digest) {
		digest := s.publishWeb(tag, page, 0)
		return s.bundle(app("pinned", fmt.Sprintf("node: a1, image: '%s@%s'", tag, digest))), digest
	}
	first, old := pinnedTo("old")
	s.install(first)
	next, _ := pinnedTo("new")
	s.node("a1").apply(next, "--stage")
	s.node("s1").apply(next)
	s.awaitApp("pinned", "new")
	s.node("a1").wantDigest("after staging", tag, old)
}

// checkLightRelease measures the files that the second release adds to the node, whether bundler or containerd writes them.
func checkLightRelease(s appSite) {
	const large, small = "registry.example.com/large:1", "registry.example.com/small:"
	n, process := s.node("a1"), []string{"systemctl", "show", "--value", "-p", "MainPID", "rke2-agent"}
	s.publishWeb(large, "large", 100)
	release := func(version string) {
		digest := s.publishWeb(small+version, version, 0)
		n.apply(s.bundle(app("large", "replicas: 0, image: "+large), app("small", "replicas: 0, image: "+small+version)))
		n.wantDigest("after the switch", small+version, digest)
	}
	release("1")
	pid := n.run(process...)
	n.run("touch", "/root/before")
	release("2")
	added, err := strconv.Atoi(n.run("sh", "-c", "find /var/lib/bundler "+dataDir+"/bundler-pool "+dataDir+"/agent/images "+dataDir+"/agent/containerd/*content* "+
		"-type f -newer /root/before -print0 | du -cb --files0-from=- | tail -n 1 | cut -f 1"))
	check(s.t, err)
	size := len(busybox(s.t).tar(s.t))
	s.t.Logf("an image of %d bytes changed, and the node wrote %d", size, added)
	if added < size || added > size*3/2 {
		s.t.Error("that is not about the image's own size")
	}
	wantSame(s.t, "RKE2's process", n.run(process...), pid)
}

func checkNothingCollected(s appSite) {
	const idle = "registry.example.com/idle:1"
	n, digest := s.node("a1"), s.publishWeb(idle, "idle", 0)
	n.apply(s.bundle(app("idle", "replicas: 0, image: "+idle)))
	n.wantDigest("at first", idle, digest)
	n.collectGarbage()
	n.wantDigest("after a collection", idle, digest)
	wantTexts(s.t, n.status(), "drift none")
}

// checkLeftAddon needs the add-on's image on the agent only after that has restarted and collected its garbage.
func checkLeftAddon(s appSite) {
	const image = "registry.example.com/left:1"
	s.publishWeb(image, "left", 0)
	s.install(s.bundle(app("left", "node: a1, replicas: 0, image: "+image)))
	s.node("s1").await("left", "helm", "list", "--deployed", "--short", "--filter", "^left")
	s.install(s.bundle())
	s.node("a1").collectGarbage()
	s.kubectl("scale", "deployment/left", "--replicas=1")
	s.awaitApp("left", "left")
	for _, n := range s.nodes {
		wantTexts(s.t, n.status(), "left left has left the profile", "drift none")
	}

	// A node that has lost the image all the same is noticed.
	s.node("a1").run("sh", "-c", `ctr images list | awk -v digest="$1" '$3 == digest {print $1}' | xargs ctr images remove --sync`, "sh", s.node("a1").run(digestCommand(image)...))
	wantTexts(s.t, s.node("a1").status(), "containerd lacks "+image)
	s.kubectl("patch", "deployment/left", "-p", `{"spec": {"template": {"spec": {"containers": [{"name": "main", "imagePullPolicy": "Never"}]}}}}`)
	s.node("s1").awaitComplaint("add-on left", "Deployment default/left", "ErrImageNeverPull")

	s.install(s.bundle("{name: left, state: absent}"))
	wantSame(s.t, "the Deployment", s.field("deployment/left", ".metadata.name"), "")
	for _, n := range s.nodes {
		if status := n.status(); strings.Contains(status, "left left ") || !strings.Contains(status, "drift none") {
			s.t.Errorf("the status of %s is:\n%s", n.Name, status)
		}
	}
}

func checkAbsentAddon(s appSite) {
	const (
		hook     = "registry.example.com/farewell:1"
		manifest = "{name: plain, manifests: [./plain.yaml], state: "
	)
	s.publishWeb(hook, "", 0)
	files := map[string]string{"plain.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: plain, namespace: default}}"}
	s.install(s.bundleWith(files, app("gone", "deleteHookImage: "+hook), manifest+"present}"))
	wantSame(s.t, "the ConfigMap", s.field("configmap/plain", ".metadata.name"), "plain")
	s.install(s.bundleWith(files, app("gone", "deleteHookImage: "+hook, "state: absent"), manifest+"absent}"))
	wantSame(s.t, "the release", s.node("s1").run("helm", "list", "--short", "--filter", "gone"), "")
	wantSame(s.t, "the objects", s.field("deployment/gone", ".metadata.name")+s.field("configmap/plain", ".metadata.name"), "")
	wantSame(s.t, "the hook's successes", s.field("job/gone-farewell", ".status.succeeded"), "1")
	s.install(s.bundle())
	for _, n := range s.nodes {
		if status := n.status(); strings.Contains(status, "left gone ") || !strings.Contains(status, "drift none") {
			s.t.Errorf("the status of %s is:\n%s", n.Name, status)
		}
	}
}
