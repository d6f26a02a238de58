//go:build e2e && longboot

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// jobScript runs a step as a privileged Job does: in the image's root, with the machine's at /host and its processes in sight.
const jobScript = `mount -t tmpfs job /mnt
tar -xf "$1" -C /mnt
shift
mkdir /mnt/host /mnt/proc /mnt/dev
mount --rbind / /mnt/host
mount --rbind /proc /mnt/proc
mount --rbind /dev /mnt/dev
exec chroot /mnt /bundler-node rollout "$@"
`

// diskJobs holds, as commands for a guest, what the Plans run.
type diskJobs struct{ stage, activate string }

// planFor puts on the stick the files of the image that rolls out a delta, which is exported with these flags.
func planFor(w *diskWorkspace, registry, next, since string, flags ...string) diskJobs {
	w.t.Helper()
	w.run(append([]string{"export", next + "/update", "--since", since + "/update", "-o", next + ".tar"}, flags...)...)
	w.run("plans", next+".tar", "--image", registry+"/rollout", "--key", "edge.key", "--node-binary", "bundler-node", "-o", next)
	w.run("push", next+"/rollout", registry+"/rollout:"+next)
	plans := ocitest.Must(kube.Parse("plans.yaml", ocitest.Must(os.ReadFile(w.path(next+"/plans.yaml")))))
	run(w.t, "crane", "export", plans[0].Text("spec", "upgrade", "image"), w.path("stick/"+next+".tar"))
	command := func(plan kube.Object) string {
		text := fmt.Sprintf("unshare --mount sh -e %s/job %[1]s/%s.tar", stick, next)
		for _, arg := range plan.Get("spec", "upgrade", "args").([]any) {
			text += " " + arg.(string)
		}
		return text
	}
	return diskJobs{command(plans[0]), command(plans[1])}
}

// releaseWithProgram publishes a version of RKE2 whose Kubernetes image holds real programs, so that its core archive
// compresses, and a disk holds that repacked.
func releaseWithProgram(w *diskWorkspace, tag string) {
	w.t.Helper()
	program := w.release(tag, "released")
	layer := run(w.t, "tar", "-C", w.dir, "-c", "released", "bundler-node")
	check(w.t, w.upstream.Release(upstream.Release{
		Tag: tag, Payload: 256 << 10, Program: program, Runnable: map[string]upstream.Runnable{"hardened-kubernetes": {Layer: []byte(layer)}},
	}))
}

func TestLongThePlansStepsUpgradeADiskAndStopAtAFallback(t *testing.T) {
	w, registry := newDiskWorkspace(t, rke2.AMD64), startRegistry(t)
	const nextPatch = "v1.34.4+rke2r1"
	releaseWithProgram(w, rke2Tag)
	releaseWithProgram(w, nextPatch)
	buildVersion(w, 1, "", "")
	buildVersion(w, 2, "version: "+nextPatch, "")
	buildVersion(w, 3, "version: "+nextPatch+", config: {kubelet-arg: [never-ready]}", "healthTimeout: 100s")
	run(t, "install", "-d", "-m", "777", w.path("stick"))
	w.write("stick/job", jobScript)
	good, bad := planFor(w, registry, "v2", "v1", "--patch", "--scratch-dir", "."), planFor(w, registry, "v3", "v2")
	w.run("export", "v2/update", "--since", "v1/update", "-o", "plain.tar")
	patched, plain := ocitest.Must(os.Stat(w.path("v2.tar"))).Size(), ocitest.Must(os.Stat(w.path("plain.tar"))).Size()
	if patched > plain/10 {
		t.Errorf("the patch has %d bytes, and the plain delta %d", patched, plain)
	}
	m := machine{name: "edge", disk: w.flash(w.built("v1", ".qcow2"), "edge.raw"), nics: []nic{{mac: serverMAC}}, extra: stickDrive(w)}
	boot := func() *guest {
		g := m.powerOn(t)
		checkNode(g, rke2.Server)
		g.sh(mountStick)
		return g
	}
	activate := func(g *guest, jobs diskJobs) {
		check(t, json.NewEncoder(g.shell).Encode("systemd-run -p StandardError=journal+console "+jobs.activate))
		g.await("reboot: Restarting system")
		g.awaitOff()
	}

	g := boot()
	g.expect("! "+good.activate, "no longer staged")
	g.expect(good.stage, "^Applying the patch", "^staged .*os.version 2")
	activate(g, good)

	t.Log("the Job that runs after the reboot waits for the trial")
	g = boot()
	g.expect(good.activate, "^healthy$")
	g.expect("bundler-node status --json", `"state": "good"`)
	g.expect(good.stage, "already runs")
	g.expect("bundler-node status", "^drift +none$")
	core := ocitest.Must(filepath.Glob(w.path("v2-tree") + layout.ImagesDir + "/*core*"))[0]
	found := "found " + strings.TrimPrefix(core, w.path("v2-tree")) + " "
	if log := g.console(); !strings.Contains(log, found) || strings.Contains(log, found+store.BlobOf(ocitest.Must(os.ReadFile(core))).Digest.Hex()) {
		t.Errorf("RKE2 has not found a repacked %s", filepath.Base(core))
	}
	g.expect(bad.stage, "^staged .*os.version 3")
	activate(g, bad)
	g = m.powerOn(t)
	g.await("falling back")
	g.awaitOff()

	t.Log("after a fallback, each step fails and leaves the node alone")
	g = boot()
	g.expect("! "+bad.activate, "fell back from .*was not healthy")
	g.expect("! "+bad.stage, "pass --retry")
	if status := diskStatus(g); status.Running.OSVersion != 2 || status.Staged != nil || status.Pending != nil {
		t.Errorf("the status is %+v", status)
	}
	g.expect(bad.stage+" --retry", "^staged .*os.version 3")
	g.expect("! "+bad.activate, "came back on its old root")
	g.shutDown()
}
