//go:build e2e && longboot

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/rke2"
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

// planFor puts on the stick the files of the image that rolls out a delta.
func planFor(w *diskWorkspace, registry, next, since string) diskJobs {
	w.t.Helper()
	w.run("export", next+"/update", "--since", since+"/update", "-o", next+".tar")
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

func TestLongThePlansStepsUpgradeADiskAndStopAtAFallback(t *testing.T) {
	w, registry := newDiskWorkspace(t, rke2.AMD64), startRegistry(t)
	buildVersion(w, 1, "", "")
	buildVersion(w, 2, "", "")
	buildVersion(w, 3, "config: {kubelet-arg: [never-ready]}", "healthTimeout: 100s")
	run(t, "install", "-d", "-m", "777", w.path("stick"))
	w.write("stick/job", jobScript)
	good, bad := planFor(w, registry, "v2", "v1"), planFor(w, registry, "v3", "v2")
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
	g.expect(good.stage, "^staged .*os.version 2")
	activate(g, good)

	t.Log("the Job that runs after the reboot waits for the trial")
	g = boot()
	g.expect(good.activate, "^healthy$")
	g.expect("bundler-node status --json", `"state": "good"`)
	g.expect(good.stage, "already runs")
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
